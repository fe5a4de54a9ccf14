---
- name: Set the control hosts up
  ansible.builtin.include_tasks: host.yml
