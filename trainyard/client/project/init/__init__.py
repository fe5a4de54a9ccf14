"""`trainyard init` with hosts: writes a project's first stack file from the user's input and the hosts' facts."""
