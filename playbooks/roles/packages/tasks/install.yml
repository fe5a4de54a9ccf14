---
- name: Keep the packages' stock services from starting  # noqa: command-instead-of-module
  # One call for all: the module takes one unit at a time.
  ansible.builtin.command:
    argv: "{{ ['systemctl', 'mask', '--no-reload'] + packages_with_stock_units }}"
  when: packages_with_stock_units | length > 0
  changed_when: true

# Not the apt module, which on a blank host first installs its own Python bindings, and fails in check mode.
- name: Install packages
  ansible.builtin.command:
    argv: "{{ ['flock', '--timeout=900', '/run/trainyard-apt.lock', 'sh', '-c', lookup('file', 'install'), 'install'] + packages_missing }}"
    expand_argument_vars: false
  changed_when: true

- name: Name the packages that would be installed
  ansible.builtin.debug:
    var: packages_missing
  when: ansible_check_mode
  changed_when: true
