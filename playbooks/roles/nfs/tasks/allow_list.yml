---
- name: Export to the cluster's hosts
  trainyard_settings:
    name: nfs-exports
    files:
      - path: /etc/trainyard/nfs-exports.conf
        content: "{{ lookup('template', 'exports.conf.j2') }}"
    command: [sh, -c, "! systemctl --quiet is-active trainyard-nfs || systemctl reload trainyard-nfs"]
