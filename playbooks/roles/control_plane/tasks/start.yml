---
- name: Set the cluster back to a snapshot
  ansible.builtin.include_role:
    name: etcd
    tasks_from: restore.yml
    apply: { tags: [cluster] }
  when: hostvars[control_host].found.restore_is_due and not ansible_check_mode

- name: Start the control plane
  ansible.builtin.script:
    cmd: kubeadm-init
    creates: /etc/kubernetes/trainyard-initialised
  when: not found.is_control_plane
