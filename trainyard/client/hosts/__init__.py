"""Model -> inventory, and Ansible runs on it."""
