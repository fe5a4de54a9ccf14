---
# `released` has for each host the services that are no longer declared as they run. No data is touched.
- name: Stop what volumes no longer need
  hosts: all
  vars:
    units: "{{ released[inventory_hostname] | list }}"
  tasks:
    - name: Stop the mounts, and then the servers
      ansible.builtin.command:
        argv: "{{ ['sh', '-ec', script, 'release'] + item }}"
        expand_argument_vars: false
      vars:
        script: |
          for unit; do
              [ -e "/etc/systemd/system/$unit.service" ] || continue
              systemctl disable --now "$unit"
              rm "/etc/systemd/system/$unit.service"
          done
          systemctl daemon-reload
      loop:
        - "{{ units | select('match', 'trainyard-(moosefs-)?mount-') | list }}"
        - "{{ units }}"
      changed_when: true
