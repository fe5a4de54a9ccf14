---
- name: Read the node
  ansible.builtin.command:
    argv: "{{ kubectl + ['get', 'node', inventory_hostname, '--output=json'] }}"
  delegate_to: "{{ control_host }}"
  register: node_object
  until: node_object.rc == 0
  retries: 60
  delay: 1
  check_mode: false
  changed_when: false

- name: Label the node
  ansible.builtin.command:
    argv: "{{ kubectl + ['label', '--overwrite', 'node', inventory_hostname] + node_labels.items() | map('join', '=') | list }}"
  delegate_to: "{{ control_host }}"
  when: node_labels | dict2items | reject('in', (node_object.stdout | from_json).metadata.labels | dict2items) | list | length > 0
  changed_when: true

- name: Keep runs off a control host that is no worker
  ansible.builtin.command:
    argv: "{{ kubectl + ['taint', 'node', inventory_hostname, node_control_taint ~ ':NoSchedule' ~ ('-' if is_worker else '')] }}"
  vars:
    node_taints: "{{ (node_object.stdout | from_json).spec.taints | default([]) | map(attribute='key') }}"
  when: is_control and is_worker == (node_control_taint in node_taints)
  changed_when: true
