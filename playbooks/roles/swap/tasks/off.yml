---
# A host that swaps slows every rank down, where it should end the one pod that takes too much.
# Masked first: an interrupted run would otherwise find no swap, and leave the units for the next boot.
- name: Keep swap units, zram and swap partitions off after a reboot
  ansible.builtin.systemd_service:
    name: swap.target
    masked: true
  when: found.swap_is_on

- name: Switch swap off
  ansible.builtin.command: swapoff --all
  when: found.swap_is_on
  changed_when: true

- name: Keep swap off after a reboot
  ansible.builtin.replace:
    path: /etc/fstab
    regexp: '^([ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap\b.*)$'
    replace: '# \1  # trainyard: the kubelet wants no swap'
  when: found.swap_in_fstab
