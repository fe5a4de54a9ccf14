---
- name: Take in only what the cluster needs
  when: cluster.firewall is not none
  block:
    - name: Write the allow list
      ansible.builtin.import_tasks: allow_list.yml

    - name: Run the firewall
      ansible.builtin.import_role:
        name: nft_table
      vars:
        nft_table_spec:
          name: firewall
          description: firewall
          unit: trainyard-firewall
          table: trainyard
          file: /etc/trainyard/firewall.nft
          rules: "{{ lookup('template', 'firewall.nft.j2') }}"

- name: Remove a firewall that is no longer declared
  trainyard_settings:
    name: firewall
    remove: true
  when: cluster.firewall is none and 'firewall' in found.options
