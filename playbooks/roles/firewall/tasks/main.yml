---
- name: Take in only what the cluster needs
  when: cluster.firewall is not none
  block:
    - name: Write the allow list
      ansible.builtin.import_tasks: allow_list.yml

    - name: Run the firewall
      trainyard_settings:
        name: firewall
        files:
          - path: /etc/trainyard/firewall.nft
            content: "{{ lookup('template', 'firewall.nft.j2') }}"
          - path: /etc/systemd/system/trainyard-firewall.service
            content: "{{ lookup('file', 'firewall.service', rstrip=false) }}"
        services: [trainyard-firewall]
        restart: false  # it would be open for a moment
        command: [nft, --file, /etc/trainyard/firewall.nft]
        optional: true

- name: Remove a firewall that is no longer declared
  trainyard_settings:
    name: firewall
    remove: true
  when: cluster.firewall is none and 'firewall' in found.options
