"""What is on volumes: moving files, filling a volume from its source, and who uses it."""
