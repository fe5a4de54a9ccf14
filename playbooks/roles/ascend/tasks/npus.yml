---
- name: Install each of the vendor's files that the host lacks
  ansible.builtin.include_tasks: install.yml
  loop: "{{ ['driver', 'runtime', 'device_plugin'] | select('in', ascend) | list }}"
  loop_control:
    loop_var: ascend_part
  when: found.archives['ascend_' ~ ascend_part] | default('') != ascend[ascend_part].key

- name: Count the NPUs
  ansible.builtin.find:
    paths: /dev
    patterns: davinci[0-9]*
    file_type: any
  register: ascend_devices

- name: Check that the host has its NPUs
  ansible.builtin.assert:
    that: ascend_devices.matched >= npus
    fail_msg: >-
      It is declared with {{ npus }} NPUs, and its driver shows {{ ascend_devices.matched }}. A new driver may need a reboot, or
      the vendor's firmware. Otherwise repair it, lower `npus`, or set `maintenance: true`.
    quiet: true
  when: found.has_ascend_driver or not ansible_check_mode
