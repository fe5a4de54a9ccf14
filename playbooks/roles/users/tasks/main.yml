---
- name: Keep the declared users
  ansible.builtin.include_tasks: accounts.yml
  when: cluster.users | length > 0 or found.grants_sudo
