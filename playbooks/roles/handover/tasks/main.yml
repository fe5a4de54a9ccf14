---
# Copies `handover_paths` from the control host, or from `handover_source`. Used by other roles.
# They pass through memory only, since they hold keys.
- name: Pack {{ handover_paths | join(' ') }}
  ansible.builtin.shell:
    cmd: set -o pipefail; tar --create --directory=/ {{ handover_paths | map('quote') | join(' ') }} | base64 --wrap=0
    executable: /bin/bash
  delegate_to: "{{ handover_source | default(control_host) }}"
  register: handover_packed
  changed_when: false
  no_log: true

- name: Unpack {{ handover_paths | join(' ') }}
  ansible.builtin.shell:
    cmd: set -o pipefail; base64 --decode | tar --extract --directory=/
    executable: /bin/bash
    stdin: "{{ handover_packed.stdout }}"
  changed_when: true
  no_log: true
