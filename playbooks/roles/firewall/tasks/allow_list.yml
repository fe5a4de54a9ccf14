---
- name: Let the cluster's hosts in
  trainyard_settings:
    name: allow-list
    files:
      - path: /etc/trainyard/hosts.nft
        content: "# Written by trainyard.\ndefine hosts = { {{ allow_list.values() | join(', ') }} }\n"
    command: [sh, -c, "test ! -e /etc/trainyard/firewall.nft || nft --file /etc/trainyard/firewall.nft"]
