---
- name: Share with the other control hosts, or stop that
  ansible.builtin.include_tasks: replicas.yml
  when: control_addresses | length > 1 or 'replicas' in found.options
