---
- name: Let YARN and its containers answer the cluster only
  ansible.builtin.import_role:
    name: nft_table
  vars:
    nft_table_spec:
      name: yarn-ports
      description: filter of YARN's ports
      unit: trainyard-filter-yarn
      table: trainyard_yarn
      file: /etc/trainyard/yarn.nft
      rules: "{{ lookup('template', 'yarn.nft.j2') }}"
      before: network-online.target
