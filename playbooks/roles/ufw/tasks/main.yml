---
# Also while ufw is off, so that switching it on does not cut the cluster apart.
- name: Let the cluster through the host's own ufw
  trainyard_command:
    argv: [python3, -c, "{{ lookup('file', 'sync_rules.py') }}"]
    stdin: "{{ ufw_rules | default(ufw_cluster_rules) | to_json }}"
  register: ufw_changes
  changed_when: ufw_changes.stdout != ''
  when: found is not defined or 'ufw' in found.packages.split()  # a change of the allow list gathers no facts
