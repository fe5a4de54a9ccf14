---
# Loads one table of nftables now and at every boot. Other roles describe the table in `nft_table`.
- name: Run the {{ nft_table.description }}
  trainyard_settings:
    name: "{{ nft_table.name }}"
    files:
      - { path: "{{ nft_table.file }}", content: "{{ nft_table.rules }}" }
      - path: /etc/systemd/system/{{ nft_table.unit }}.service
        content: "{{ lookup('template', 'table.service.j2') }}"
    services: ["{{ nft_table.unit }}"]
    restart: false  # the ports would be open for a moment
    command: [nft, --file, "{{ nft_table.file }}"]
    optional: true
