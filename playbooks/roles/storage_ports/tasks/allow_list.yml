---
- name: Filter the storage ports
  trainyard_settings:
    name: storage-ports
    files:
      - path: /etc/trainyard/storage.nft
        content: "{{ lookup('template', 'storage.nft.j2') }}"
      - path: /etc/systemd/system/trainyard-filter.service
        content: "{{ lookup('file', 'filter.service', rstrip=false) }}"
    services: [trainyard-filter]
    restart: false  # they would be open for a moment
    command: [nft, --file, /etc/trainyard/storage.nft]
    optional: true
