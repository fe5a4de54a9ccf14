---
- name: Give systemd-timesyncd the declared servers
  trainyard_settings:
    name: timesyncd
    files:
      - path: /etc/systemd/timesyncd.conf.d/trainyard.conf
        content: "# Written by trainyard from `ntp`.\n[Time]\nNTP=\nNTP={{ cluster.ntp | join(' ') }}\n"
    command: [sh, -c, systemctl enable systemd-timesyncd && systemctl restart systemd-timesyncd]
    optional: true
  when: found.time_service == 'systemd-timesyncd' and cluster.ntp | length > 0

- name: Give systemd-timesyncd its own servers back
  trainyard_settings:
    name: timesyncd
    remove: true
    command: [systemctl, try-restart, systemd-timesyncd]
  when: cluster.ntp | length == 0 and 'timesyncd' in found.options
