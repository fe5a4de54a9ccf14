---
- name: Set the NPUs up
  ansible.builtin.include_tasks: npus.yml
