---
- name: Bring back what a snapshot holds
  ansible.builtin.include_role:
    name: etcd
    tasks_from: fetch_snapshot.yml
    apply: { tags: [always] }
  when: is_control and hostvars[control_host].found.restore_is_due and not ansible_check_mode

- name: Read the cluster's secrets from the control host
  trainyard_secrets:
    names: "{{ ['etcd', 'registry-pull', 'registry-push'] + volume_names | map('regex_replace', '^', 'moosefs-') | list }}"
    registry_address: "{{ control_address }}"
  delegate_to: "{{ control_host }}"
  run_once: true
  no_log: true
  register: secrets_of_cluster

- name: Give new control hosts the same secrets
  ansible.builtin.include_role:
    name: handover
    apply: { tags: [always] }
  vars:
    handover_paths: [etc/trainyard/secrets]
  when: is_control and inventory_hostname != control_host and not found.is_control_plane
