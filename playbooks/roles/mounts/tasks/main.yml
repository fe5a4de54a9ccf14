---
- name: Mount the volumes that have a client
  ansible.builtin.include_tasks: clients.yml
  when: mounts | length > 0

- name: Watch the volumes, or stop when none is left
  trainyard_settings:
    name: volumes
    files:
      - { path: /usr/local/lib/trainyard/watch_volumes.py, content: "{{ lookup('file', 'watch_volumes.py', rstrip=false) }}" }
      - { path: /etc/trainyard/volumes.json, content: "{{ {'node': inventory_hostname, 'volumes': watched_volumes} | to_nice_json }}\n" }
      - { path: /etc/systemd/system/trainyard-volumes.service, content: "{{ lookup('file', 'volumes.service', rstrip=false) }}" }
    services: [trainyard-volumes]
    command: "{{ ['python3', '/usr/local/lib/trainyard/watch_volumes.py', '--check'] if watched_volumes else omit }}"
    optional: true
    remove: "{{ not watched_volumes }}"
  when: watched_volumes | length > 0 or 'volumes' in found.options
