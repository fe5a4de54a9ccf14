"""The `trainyard` command: one file for each verb. Verbs import their work late, so that `check` starts fast."""

from trainyard.client.system.startup import tune_gc

tune_gc()
