---
- name: Set YARN up, or stop it
  ansible.builtin.include_tasks: host.yml
