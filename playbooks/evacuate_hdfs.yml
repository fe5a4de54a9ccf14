---
- name: Move a volume's data off DataNodes
  hosts: "{{ evacuation.lead | default([]) }}"
  vars:
    volume: "{{ hdfs.namenodes | selectattr('name', 'eq', evacuation.volume) | first }}"
    addresses: "{{ evacuation.hosts | map('extract', allow_list) | list }}"
  tasks:
    - name: Decommission them
      trainyard_settings:
        name: hdfs-excluded-{{ volume.name }}
        files:
          - { path: "{{ volume.config }}/excluded", content: "{{ addresses | join('\n') }}\n" }
        command: [sh, -ec, 'sh "$0" "$1" replicate "$2"; sh "$0" "$1" dfsadmin -refreshNodes',
                  /usr/local/lib/trainyard/hdfs, "{{ volume.name }}", "{{ evacuation.copies | string }}"]

    - name: Wait until the others have all of it
      ansible.builtin.script:
        cmd: roles/hdfs/files/await_evacuation.py {{ volume.address }}:{{ volume.http_port }} {{ addresses | join(' ') }}
        executable: /usr/bin/python3
