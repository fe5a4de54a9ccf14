"""Creates a project on this machine, installs its tools, and builds what its stacks need."""
