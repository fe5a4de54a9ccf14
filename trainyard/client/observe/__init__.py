"""Commands that show a stack and its runs: `status`, `logs`, `why`, `map`, `render` and `tensorboard`."""
