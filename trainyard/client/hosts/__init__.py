"""Prepares and changes the hosts: turns the platform's specification into an inventory, and runs Ansible on it."""
