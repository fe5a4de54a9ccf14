---
# Written whether or not needrestart is installed, since an upgrade of the system may bring it.
- name: Keep automatic updates from restarting what training needs
  trainyard_settings:
    name: needrestart
    files:
      - { path: /etc/needrestart/conf.d/trainyard.conf, content: "{{ lookup('file', 'needrestart.conf', rstrip=false) }}" }

- name: Install the packages that the host lacks
  ansible.builtin.include_tasks: install.yml
  when: packages_missing | length > 0
