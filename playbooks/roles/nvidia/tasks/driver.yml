---
- name: Let the stock sources offer the driver
  ansible.builtin.replace:
    path: "{{ item }}"
    regexp: '^((?:deb[ \t].*|Components:)[ \t]main)(?!.*[ \t]non-free(?:[ \t]|$)).*$'
    replace: '\1 contrib non-free non-free-firmware'
  loop: "{{ found.stock_sources if found.system.id == 'debian' and cluster.mirrors.apt is none else [] }}"

- name: Install and hold the driver's packages
  trainyard_settings:
    name: nvidia-driver
    files:
      - path: /usr/local/lib/trainyard/install-driver
        content: "{{ lookup('file', 'install-driver', rstrip=false) }}"
      - path: /etc/trainyard/nvidia-driver.json
        content: "{{ nvidia_installation | to_nice_json }}\n"
    command: "{{ ['flock', '--timeout=900', '/run/trainyard-apt.lock', 'sh', '/usr/local/lib/trainyard/install-driver'] + nvidia_installation }}"

- name: See whether the driver works
  ansible.builtin.import_tasks: ask.yml

- name: Load the driver by a reboot
  when: nvidia_report.error | length > 0 and not ansible_check_mode
  block:
    - name: Check that the host may be rebooted
      ansible.builtin.assert:
        that: may_reboot and (not found.is_node or host_is_idle | default(false) | bool)
        fail_msg: >-
          The driver is installed, but needs a reboot ({{ nvidia_report.error }}). Reboot the host{{
          ' once nothing trains on it' if found.is_node else ', or set `reboot: true` under `trainyard:cluster`' }}.
        quiet: true

    - name: Reboot
      ansible.builtin.reboot:
        reboot_timeout: 1800

    - name: See whether the driver works now
      ansible.builtin.import_tasks: ask.yml

    - name: Check that the reboot helped
      ansible.builtin.assert:
        that: nvidia_report.error | length == 0
        fail_msg: >-
          The driver does not load, even after a reboot ({{ nvidia_report.error }}).
          See `dkms status` and `dmesg` there; Secure Boot refuses modules that DKMS built until their key is enrolled.
        quiet: true
