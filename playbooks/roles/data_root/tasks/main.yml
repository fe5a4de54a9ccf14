---
# Bind mounts, since plugins and manifests everywhere take the usual paths for granted.
- name: Keep the cluster's data on the large disk
  trainyard_settings:
    name: data-root
    files:
      - path: /usr/local/lib/trainyard/bind-data-root
        content: "{{ lookup('file', 'bind-data-root', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-data-root.service
        content: "{{ lookup('template', 'data-root.service.j2') }}"
    services: [trainyard-data-root]
    restart: false  # that would restart all that needs it
