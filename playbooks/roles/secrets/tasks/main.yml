---
- name: Read the cluster's secrets from the control host
  trainyard_secrets:
    names: "{{ ['registry-pull', 'registry-push'] + volume_names | map('regex_replace', '^', 'moosefs-') | list }}"
    registry_address: "{{ control_address }}"
  delegate_to: "{{ control_host }}"
  run_once: true
  no_log: true
  register: secrets_of_cluster
