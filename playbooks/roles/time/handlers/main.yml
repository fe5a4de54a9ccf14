---
- name: Restart chrony
  ansible.builtin.systemd_service:
    name: chrony
    state: restarted
  when: not ansible_check_mode or 'chrony' in found.packages
