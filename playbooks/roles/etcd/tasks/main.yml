---
- name: Schedule snapshots of etcd
  trainyard_settings:
    name: snapshots
    files:
      - path: /usr/local/lib/trainyard/take-snapshot
        content: "{{ lookup('file', 'take-snapshot', rstrip=false) }}"
      - path: /etc/trainyard/etcdctl.env
        content: "{{ lookup('file', 'etcdctl.env', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-snapshot.service
        content: "{{ lookup('template', 'snapshot.service.j2') }}"
      - path: /etc/systemd/system/trainyard-snapshot.timer
        content: "{{ lookup('template', 'snapshot.timer.j2') }}"
    services: [trainyard-snapshot.timer]
