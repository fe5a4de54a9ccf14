---
- name: Do without swap
  ansible.builtin.include_tasks: off.yml
  when: found.swap_is_on or found.swap_in_fstab
