---
# All that the other hosts get when one comes or goes.
- name: Reload the allow lists
  hosts: all
  tasks:
    - name: Tell the firewall
      ansible.builtin.import_role:
        name: firewall
        tasks_from: allow_list.yml
      when: cluster.firewall is not none

    - name: Tell Prometheus
      ansible.builtin.import_role:
        name: monitoring
        tasks_from: allow_list.yml
      when: cluster.monitoring is not none and is_control
