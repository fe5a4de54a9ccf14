---
- name: Take the host out of etcd
  ansible.builtin.command:
    argv: [sh, -c, "{{ lookup('file', 'forget-member') }}", forget, "{{ etcd_member }}", "{{ etcd_member_address | default('') }}"]
    expand_argument_vars: false
  delegate_to: "{{ control_host }}"
  register: etcd_forgotten
  changed_when: etcd_forgotten.stdout | length > 0
  # etcd refuses for some seconds after a member has come or gone.
  until: etcd_forgotten.rc == 0
  retries: 12
  delay: 3
