"""Documentation of the action plugin of this name, which does all the work."""

DOCUMENTATION = """
module: trainyard_marks
short_description: Set the labels, taints and cordons of all nodes
description: Runs on the machine that runs Ansible, with the credentials that C(trainyard_access) saved.
author: trainyard
options:
  prepared:
    description: The hosts on which all roles have just run. They also get the labels that say so.
    type: list
    elements: str
    required: true
"""
