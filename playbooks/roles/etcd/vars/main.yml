---
etcd_snapshot: "{{ etcd.folder }}/{{ etcd.restore }}"
etcd_hosts: "{{ groups.control | map('extract', hostvars) }}"
etcd_members: >-
  {{ (etcd_hosts | selectattr('found.is_control_plane') | map(attribute='inventory_hostname') | list + [control_host]) | unique }}
