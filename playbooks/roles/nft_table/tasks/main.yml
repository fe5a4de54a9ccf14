---
# Loads one table of nftables now and at every boot. Other roles describe the table in `nft_table_spec`.
- name: Run the {{ nft_table_spec.description }}
  trainyard_settings:
    name: "{{ nft_table_spec.name }}"
    files:
      - { path: "{{ nft_table_spec.file }}", content: "{{ nft_table_spec.rules }}" }
      - path: /etc/systemd/system/{{ nft_table_spec.unit }}.service
        content: "{{ lookup('template', 'table.service.j2') }}"
    services: ["{{ nft_table_spec.unit }}"]
    restart: false  # the ports would be open for a moment
    command: [nft, --file, "{{ nft_table_spec.file }}"]
    optional: true
