---
- name: Restart the kubelet
  ansible.builtin.systemd_service:
    name: kubelet
    daemon_reload: true
    state: restarted
  when: found.is_node
