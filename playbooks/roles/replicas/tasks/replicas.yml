---
- name: Share the registry's images and the store with the other control hosts
  trainyard_settings:
    name: replicas
    files:
      - { path: /etc/trainyard/rsyncd.conf, content: "{{ lookup('template', 'rsyncd.conf.j2') }}" }
      - { path: /usr/local/lib/trainyard/replicate, content: "{{ lookup('template', 'replicate.j2') }}" }
      - path: /etc/systemd/system/trainyard-rsyncd.service
        content: "{{ lookup('template', 'rsyncd.service.j2') }}"
      - path: /etc/systemd/system/trainyard-replicate.service
        content: "{{ lookup('file', 'replicate.service', rstrip=false) }}"
    services: [trainyard-rsyncd, trainyard-replicate]
    # A new control host must have its copies before the controller may move there.
    command: [sh, /usr/local/lib/trainyard/replicate, "{{ '' if found.is_control_plane else control_address }}"]
    optional: true
  when: control_addresses | length > 1

- name: Stop sharing them where there is no other control host
  trainyard_settings:
    name: replicas
    remove: true
  when: control_addresses | length == 1 and 'replicas' in found.options
