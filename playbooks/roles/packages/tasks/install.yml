---
- name: Keep the packages' stock services from starting
  # One call for all: the module takes one unit at a time.
  trainyard_command:
    argv: "{{ ['systemctl', 'mask', '--no-reload'] + packages_with_stock_units }}"
  when: packages_with_stock_units | length > 0

# Not the apt module, which on a blank host first installs its own Python bindings, and fails in check mode.
- name: Install packages
  trainyard_command:
    argv: "{{ ['flock', '--timeout=900', '/run/trainyard-apt.lock', 'sh', '-c', lookup('file', 'install'), 'install'] + packages_missing }}"

- name: Name the packages that would be installed
  ansible.builtin.debug:
    var: packages_missing
  when: ansible_check_mode
  changed_when: true
