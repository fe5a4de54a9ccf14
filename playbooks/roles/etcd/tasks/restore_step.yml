---
- name: Restore etcd, in the step {{ etcd_step }}
  ansible.builtin.command:
    argv:
      - sh
      - -c
      - "{{ lookup('file', 'restore') }}"
      - restore
      - "{{ etcd_step }}"
      - "{{ etcd_snapshot }}"
      - --name={{ inventory_hostname }}
      - --initial-advertise-peer-urls=https://{{ ansible_host }}:2380
      - >-
        --initial-cluster={% for name in etcd_members -%}
        {{ name }}=https://{{ control_addresses[name] }}:2380{{ '' if loop.last else ',' }}{% endfor %}
    expand_argument_vars: false
  changed_when: true
  any_errors_fatal: true
