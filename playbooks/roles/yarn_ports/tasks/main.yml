---
- name: Let YARN and its containers answer the cluster only
  trainyard_settings:
    name: yarn-ports
    files:
      - { path: /etc/trainyard/yarn.nft, content: "{{ lookup('template', 'yarn.nft.j2') }}" }
      - { path: /etc/systemd/system/trainyard-filter-yarn.service, content: "{{ lookup('file', 'filter.service', rstrip=false) }}" }
    services: [trainyard-filter-yarn]
    restart: false  # they would be open for a moment
    command: [nft, --file, /etc/trainyard/yarn.nft]
    optional: true
