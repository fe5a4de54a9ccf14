---
- name: Provide the host path volumes
  ansible.builtin.include_tasks: folders.yml
  when: host_paths | length > 0
