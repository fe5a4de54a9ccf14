"""Documentation of the action plugin of this name, which does all the work."""

DOCUMENTATION = """
module: trainyard_build
short_description: Build the archives that hosts get
description: Runs on the machine that runs Ansible, and changes only its cache.
author: trainyard
options:
  mirrors:
    description: Mirrors to use in place of the stack's.
    type: dict
"""
