---
- name: Apply the kernel settings
  ansible.builtin.command: sysctl --load=/etc/sysctl.d/90-trainyard.conf
  changed_when: true
