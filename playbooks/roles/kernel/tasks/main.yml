---
- name: Load the kernel modules that are missing
  ansible.builtin.command:
    argv: "{{ ['modprobe', '--all'] + found.missing_modules }}"
  when: found.missing_modules | length > 0
  changed_when: true

- name: Set the kernel up, now and at every boot
  trainyard_settings:
    name: kernel
    files:
      - path: /etc/modules-load.d/trainyard.conf
        content: "# Written by trainyard.\nbr_netfilter\nfuse\noverlay\n"
      - path: /etc/sysctl.d/90-trainyard.conf
        content: "{{ lookup('template', 'sysctl.conf.j2') }}"
    command: [sysctl, --quiet, --load=/etc/sysctl.d/90-trainyard.conf]
