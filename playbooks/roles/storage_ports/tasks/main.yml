---
- name: Open the volumes' servers to the cluster's hosts only
  ansible.builtin.import_tasks: allow_list.yml
  when: storage_ports | length > 0

- name: Remove the filter of servers that have gone
  trainyard_settings:
    name: storage-ports
    remove: true
  when: not storage_ports and 'storage-ports' in found.options
