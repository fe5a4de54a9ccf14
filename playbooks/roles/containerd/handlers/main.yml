---
# Containers keep running: their shims are not containerd's children to systemd (KillMode=process).
- name: Restart containerd
  ansible.builtin.systemd_service:
    name: containerd
    daemon_reload: true
    state: restarted
  when: not (ansible_check_mode and containerd_unit | default({}) is changed)
