"""Documentation of the action plugin of this name, which does all the work."""

DOCUMENTATION = """
module: trainyard_archive
short_description: Install an archive on a host
description: Records the archive's key once the command has succeeded. C(found.archives) lists those keys.
author: trainyard
options:
  name:
    description: The name under which the key is recorded.
    type: str
    required: true
  file:
    description: The archive, on the machine that runs Ansible.
    type: str
    required: true
  key:
    description: The key of the archive's build.
    type: str
    required: true
  command:
    description: A shell command line. Its last command gets the archive as its standard input.
    type: str
    required: true
  restarts:
    description: The name of a later C(trainyard_settings) task, which then restarts its services.
    type: str
"""
