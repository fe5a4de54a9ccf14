---
- name: Join the cluster
  ansible.builtin.import_tasks: join.yml
  when: not is_control and not found.is_node

- name: Set the node's labels and taint
  ansible.builtin.import_tasks: marks.yml
  when: found.is_node or not ansible_check_mode
