---
- name: Run the declared monitoring, or stop it
  ansible.builtin.include_tasks: monitoring.yml
  when: cluster.monitoring is not none or ['metrics', 'prometheus'] | select('in', found.options) | list | length > 0
