"""What this run of Ansible knows of the hosts that it has not changed. Ansible's workers inherit it when they fork."""

settings_in_effect: dict[str, set[str]] = {}
"""By host: the digests of the `trainyard_settings` tasks that would do nothing there."""
