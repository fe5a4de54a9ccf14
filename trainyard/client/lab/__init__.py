"""The lab: real hosts (systemd, sshd, apt) in namespaces of this machine, on a network with no internet access."""
