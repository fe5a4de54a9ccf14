---
- name: Load the kernel modules that are missing
  ansible.builtin.command:
    argv: "{{ ['modprobe', '--all'] + found.missing_modules }}"
  when: found.missing_modules | length > 0
  changed_when: true

- name: Load them at every boot
  ansible.builtin.copy:
    content: "# Written by trainyard.\nbr_netfilter\nfuse\noverlay\n"
    dest: /etc/modules-load.d/trainyard.conf
    mode: "0644"

- name: Write the kernel settings
  ansible.builtin.template:
    src: sysctl.conf.j2
    dest: /etc/sysctl.d/90-trainyard.conf
    mode: "0644"
  notify: Apply the kernel settings
