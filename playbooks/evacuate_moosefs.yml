---
- name: Move a volume's data off chunk servers
  hosts: all
  any_errors_fatal: true
  vars:
    volume: "{{ hostvars[evacuation.lead].moosefs.masters | selectattr('name', 'eq', evacuation.volume) | first }}"
    unit: trainyard-moosefs-chunkserver-{{ volume.name }}
    awaiting: roles/moosefs/files/await_copies.py {{ volume.master_address }} {{ volume.port + 2 }} {{ evacuation.copies }}
  tasks:
    - name: Set the goal that is to hold
      ansible.builtin.command:
        argv: [mfssetgoal, -r, "{{ evacuation.copies }}", "{{ volume.files_folder }}"]
      when: inventory_hostname == evacuation.lead and evacuation.copies != volume.goal
      changed_when: true

    - name: Mark their disks  # noqa: command-instead-of-module
      ansible.builtin.shell:
        cmd: >-
          echo '*{{ volume.folder }}/chunks' > {{ volume.folder }}/chunkserver/disks.cfg
          && { systemctl kill --signal=HUP {{ unit }} || true; }
      when: inventory_hostname in evacuation.alive
      changed_when: true

    - name: Wait until the others have all of it
      ansible.builtin.script: { cmd: "{{ awaiting }} 18000", executable: /usr/bin/python3 }
      when: inventory_hostname == evacuation.lead

    - name: Prove it without them
      block:
        - name: Stop them  # noqa: command-instead-of-module
          ansible.builtin.shell: "! systemctl --quiet is-active {{ unit }} || systemctl stop {{ unit }}"
          when: inventory_hostname in evacuation.alive
          changed_when: true

        - name: Count the copies again
          ansible.builtin.script: { cmd: "{{ awaiting }} 600", executable: /usr/bin/python3 }
          delegate_to: "{{ evacuation.lead }}"
      rescue:
        - name: Start them again
          ansible.builtin.systemd_service: { name: "{{ unit }}", state: started }
          when: inventory_hostname in evacuation.alive

        - name: Refuse
          ansible.builtin.fail:
            msg: Without {{ evacuation.hosts | join(', ') }}, some of {{ volume.name }} had too few copies. Run `up` again.
