"""Programs that work on a volume: sharding, filling and copying."""
