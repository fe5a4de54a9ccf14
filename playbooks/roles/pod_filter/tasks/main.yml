---
# Servers go by the caller's address, and a pod calls with its host's.
- name: Keep pods away from the ports that are only for hosts
  ansible.builtin.import_role:
    name: nft_table
  vars:
    nft_table_spec:
      name: pod-filter
      description: filter of what pods reach
      unit: trainyard-pod-filter
      table: trainyard_pods
      file: /etc/trainyard/pods.nft
      rules: "{{ lookup('template', 'pods.nft.j2') }}"
      before: kubelet.service

- name: Filter the teams' pods, or stop that
  ansible.builtin.include_tasks: teams.yml
  when: team_filter is not none or 'team-filter' in found.options
