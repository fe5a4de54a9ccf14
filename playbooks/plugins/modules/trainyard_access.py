"""Documentation of the action plugin of this name, which does all the work."""

DOCUMENTATION = """
module: trainyard_access
short_description: Save a cluster's credentials on the machine that runs Ansible
description: Writes files that only their owner can read. Use it with C(no_log).
author: trainyard
options:
  folder:
    description: Where the credentials go.
    type: path
    required: true
  stack:
    description: The stack's name, which also names the kubeconfig's context.
    type: str
    required: true
  admin_conf:
    description: The text of kubeadm's admin.conf.
    type: str
    required: true
  namespace:
    description: The context's namespace.
    type: str
    required: true
  registry:
    description: The URL, CA, user and password for pushing images.
    type: dict
    required: true
"""
