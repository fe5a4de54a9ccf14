---
- name: Filter the storage ports
  ansible.builtin.import_role:
    name: nft_table
  vars:
    nft_table_spec:
      name: storage-ports
      description: filter of storage ports
      unit: trainyard-filter
      table: trainyard_storage
      file: /etc/trainyard/storage.nft
      rules: "{{ lookup('template', 'storage.nft.j2') }}"
      before: network-online.target
