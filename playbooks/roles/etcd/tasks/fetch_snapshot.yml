---
- name: Copy the snapshot to the control hosts that lack it
  ansible.builtin.import_role:
    name: handover
  vars:
    handover_source: "{{ etcd_hosts | selectattr('found.has_snapshot') | map(attribute='inventory_hostname') | first }}"
    handover_paths: ["{{ etcd_snapshot[1:] }}"]
  when: not found.has_snapshot

# Before anything is stopped. A blank host takes the authorities from it; on any other they must be the same.
- name: Check the snapshot
  ansible.builtin.command:
    argv: [sh, -c, "{{ lookup('file', 'check-snapshot') }}", check, "{{ etcd_snapshot }}"]
    expand_argument_vars: false
  when: inventory_hostname in etcd_members
  changed_when: not found.is_control_plane
  any_errors_fatal: true
