---
- name: Keep the stock registry and MooseFS services from starting  # noqa: command-instead-of-module
  # One call for all: the module takes one unit at a time.
  ansible.builtin.command:
    argv: "{{ ['systemctl', 'mask', '--no-reload'] + packages_with_stock_units }}"
  when: packages_with_stock_units | length > 0
  changed_when: true

- name: Install packages
  ansible.builtin.apt:
    name: "{{ packages_missing }}"
    update_cache: true
    install_recommends: false
    lock_timeout: 600
  when: packages_missing | length > 0 and not ansible_check_mode

# A blank host has no package index yet, so apt itself cannot say.
- name: Name the packages that would be installed
  ansible.builtin.debug:
    var: packages_missing
  when: packages_missing | length > 0 and ansible_check_mode
  changed_when: true
