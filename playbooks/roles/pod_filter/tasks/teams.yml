---
- name: Keep the teams' pods apart
  trainyard_settings:
    name: team-filter
    files:
      - { path: /usr/local/lib/trainyard/filter_teams.py, content: "{{ lookup('file', 'filter_teams.py', rstrip=false) }}" }
      - { path: /etc/trainyard/teams.json, content: "{{ team_filter | to_nice_json }}\n" }
      - { path: /etc/systemd/system/trainyard-team-filter.service, content: "{{ lookup('file', 'team-filter.service', rstrip=false) }}" }
    services: [trainyard-team-filter]
    optional: true
  when: team_filter is not none

- name: Remove that filter when no team is left
  trainyard_settings:
    name: team-filter
    remove: true
    command: [nft, "table inet trainyard_teams; delete table inet trainyard_teams"]
  when: team_filter is none and 'team-filter' in found.options
