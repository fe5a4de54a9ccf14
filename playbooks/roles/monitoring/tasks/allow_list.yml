---
# Prometheus notices a change of this file by itself.
- name: Name the hosts to watch
  trainyard_settings:
    name: targets
    files:
      - path: /etc/trainyard/targets.yml
        content: "{{ lookup('template', 'targets.yml.j2') }}"
