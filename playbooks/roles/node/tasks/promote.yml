---
- name: Give the host the cluster's authorities
  ansible.builtin.import_role:
    name: handover
  vars:
    handover_paths: "{{ node_authorities | map('regex_replace', '^', 'etc/kubernetes/') | list }}"

- name: See whether the host has etcd's data
  ansible.builtin.stat:
    path: /var/lib/etcd/member
  register: node_etcd_data

- name: Forget the member that a reinstalled host once was
  ansible.builtin.import_role:
    name: etcd
    tasks_from: forget_member.yml
  vars:
    etcd_member: "{{ inventory_hostname }}"
    etcd_member_address: "{{ ansible_host }}"
  throttle: 1
  when: not node_etcd_data.stat.exists

- name: Start the host's control plane
  ansible.builtin.command:
    argv: [sh, -c, "{{ lookup('file', 'promote') }}", promote, "{{ ansible_host }}"]
    stdin: "{{ lookup('template', 'promotion.yaml.j2') }}"
    expand_argument_vars: false
    creates: /etc/kubernetes/trainyard-initialised
  throttle: 1  # etcd takes one new member at a time

- name: Put every address in the API server's certificate
  ansible.builtin.import_role:
    name: api_address
    tasks_from: certify.yml

- name: Look after the control plane
  ansible.builtin.import_role:
    name: control_plane
    tasks_from: upkeep.yml
