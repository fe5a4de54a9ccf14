---
- name: Read their secrets from the stack file
  trainyard_reveal:
    volumes: "{{ mounts | selectattr('secret') | map(attribute='name') | list }}"
  when: mounts | selectattr('secret') | list | length > 0
  no_log: true
  register: mounts_revealed

- name: Install the clients
  trainyard_settings:
    name: mounts
    files:
      - { path: /usr/local/lib/trainyard/mount-volume, content: "{{ lookup('file', 'mount-volume', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/nfs_mount.py, content: "{{ lookup('file', 'nfs_mount.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_mount.py, content: "{{ lookup('file', 'hdfs_mount.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_handles.py, content: "{{ lookup('file', 'hdfs_handles.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_blocks.py, content: "{{ lookup('file', 'hdfs_blocks.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_lookups.py, content: "{{ lookup('file', 'hdfs_lookups.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_namenode.py, content: "{{ lookup('file', 'hdfs_namenode.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/hdfs_wire.py, content: "{{ lookup('file', 'hdfs_wire.py', rstrip=false) }}" }
      - { path: /usr/local/lib/trainyard/webhdfs.py, content: "{{ lookup('file', 'webhdfs.py', rstrip=false) }}" }

- name: Mount each
  trainyard_settings:
    name: mount-{{ item.name }}
    files:
      - { path: "/etc/trainyard/mount-{{ item.name }}.secret", content: "{{ '@SECRET@' if item.secret else '' }}" }
      - { path: "/etc/systemd/system/trainyard-mount-{{ item.name }}.service", content: "{{ lookup('template', 'mount.service.j2') }}" }
    secret: "{{ mounts_revealed.secrets[item.name] if item.secret else omit }}"
    services: ["trainyard-mount-{{ item.name }}"]
    restart: false  # that would cut pods off
    command: [sh, /usr/local/lib/trainyard/mount-volume, await, "{{ item.name }}", "{{ item.mount }}"]
  loop: "{{ mounts }}"
  loop_control:
    label: "{{ item.name }}"
