"""Documentation of the action plugin of this name, which does all the work."""

DOCUMENTATION = """
module: trainyard_access
short_description: Save a cluster's credentials on the machine that runs Ansible
description: Writes files that only their owner can read. Use it with C(no_log).
author: trainyard
options:
  admin_conf:
    description: The text of kubeadm's admin.conf. Without it, only the registry's login is saved.
    type: str
  namespace:
    description: The context's namespace.
    type: str
  registry:
    description: The URL, CA, user and password for pushing images.
    type: dict
    required: true
"""
