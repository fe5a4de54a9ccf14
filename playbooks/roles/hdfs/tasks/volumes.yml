---
# Each volume is an HDFS of its own.
- name: Write the clients' configuration
  trainyard_settings:
    name: hdfs-{{ hdfs_volume.name }}
    files:
      - { path: "{{ hdfs_volume.config }}/core-site.xml", content: "{{ lookup('template', 'core-site.xml.j2') }}" }
      - { path: "{{ hdfs_volume.config }}/hdfs-site.xml", content: "{{ lookup('template', 'hdfs-site.xml.j2') }}" }
  loop: "{{ hdfs.clients }}"
  loop_control: &hdfs_each_volume
    loop_var: hdfs_volume
    label: "{{ hdfs_volume.name }}"

- name: Run the servers
  when: (hdfs.namenodes + hdfs.datanodes + hdfs.checkpointers) | length > 0
  block:
    - name: Install Hadoop
      ansible.builtin.import_role:
        name: archive
      vars:
        archive_name: hadoop
        archive_command: sh -c {{ lookup('file', 'install') | quote }}

    - name: Install its command
      trainyard_settings:
        name: hdfs
        files:
          - { path: /usr/local/lib/trainyard/hdfs, content: "{{ lookup('file', 'hdfs', rstrip=false) }}" }
          - { path: /usr/local/lib/trainyard/hadoop-files/log4j.properties, content: "{{ lookup('file', 'log4j.properties', rstrip=false) }}" }

    # Only an evacuation names any host here, and only while it lasts.
    - name: Let all declared DataNodes in
      trainyard_settings:
        name: hdfs-excluded-{{ hdfs_volume.name }}
        files:
          - { path: "{{ hdfs_volume.config }}/excluded", content: "# Written by trainyard.\n" }
        command: [sh, -c, '! systemctl --quiet is-active "trainyard-hdfs-namenode-$1" || sh /usr/local/lib/trainyard/hdfs "$1" dfsadmin -refreshNodes',
                  refresh, "{{ hdfs_volume.name }}"]
      loop: "{{ hdfs.namenodes }}"
      loop_control: *hdfs_each_volume

    - name: Run the NameNodes
      trainyard_settings:
        name: hdfs-namenode-{{ hdfs_volume.name }}
        files:
          - path: /etc/systemd/system/trainyard-hdfs-namenode-{{ hdfs_volume.name }}.service
            content: "{{ lookup('template', 'namenode.service.j2') }}"
        services: ["trainyard-hdfs-namenode-{{ hdfs_volume.name }}"]
      loop: "{{ hdfs.namenodes }}"
      loop_control: *hdfs_each_volume

    - name: Run the DataNodes
      trainyard_settings:
        name: hdfs-datanode-{{ hdfs_volume.name }}
        files:
          - path: /etc/systemd/system/trainyard-hdfs-datanode-{{ hdfs_volume.name }}.service
            content: "{{ lookup('template', 'datanode.service.j2') }}"
        services: ["trainyard-hdfs-datanode-{{ hdfs_volume.name }}"]
      loop: "{{ hdfs.datanodes }}"
      loop_control: *hdfs_each_volume

    - name: Run the checkpointers, which keep a copy of the metadata
      trainyard_settings:
        name: hdfs-checkpointer-{{ hdfs_volume.name }}
        files:
          - path: /etc/systemd/system/trainyard-hdfs-checkpointer-{{ hdfs_volume.name }}.service
            content: "{{ lookup('template', 'checkpointer.service.j2') }}"
        services: ["trainyard-hdfs-checkpointer-{{ hdfs_volume.name }}"]
      loop: "{{ hdfs.checkpointers }}"
      loop_control: *hdfs_each_volume

    - name: Set how many copies are kept of the files that exist
      trainyard_settings:
        name: hdfs-replication-{{ hdfs_volume.name }}
        files:
          - { path: "{{ hdfs_volume.config }}/replication", content: "{{ hdfs_volume.replication }}\n" }
        command: [sh, /usr/local/lib/trainyard/hdfs, "{{ hdfs_volume.name }}", replicate, "{{ hdfs_volume.replication | string }}",
                  "{{ hdfs_volume.folder }}"]
      loop: "{{ hdfs.namenodes }}"
      loop_control: *hdfs_each_volume
