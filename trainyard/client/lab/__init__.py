"""Real hosts (systemd, sshd, apt) in namespaces of this machine, on a network with no uplink."""
