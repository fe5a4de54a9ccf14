---
- name: Join the cluster
  ansible.builtin.import_tasks: join.yml
  when: not found.is_node

- name: Make the node a control host
  ansible.builtin.include_tasks:
    file: promote.yml
    apply: { tags: [cluster] }
  when: is_control and not found.is_control_plane and not ansible_check_mode
