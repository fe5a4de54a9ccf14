---
- name: Keep unattended upgrades away from the driver and its kernel
  trainyard_settings:
    name: nvidia-guard
    files:
      - path: /etc/apt/apt.conf.d/90trainyard-nvidia
        content: "{{ lookup('file', 'unattended.conf', rstrip=false) }}"
      - path: /etc/modprobe.d/trainyard-nouveau.conf
        content: "# Written by trainyard.\nblacklist nouveau\noptions nouveau modeset=0\n"
      - path: /usr/local/lib/trainyard/gpu_report.py
        content: "{{ nvidia_report_script }}"

- name: Install the driver
  ansible.builtin.include_tasks: driver.yml
  when: nvidia.driver is not none

# One that the host has already is used.
- name: Install the container toolkit
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: nvidia_toolkit
    archive_command: tar --extract --zstd --directory=/usr/local/bin
  when: not found.nvidia_runtime or 'nvidia_toolkit' in found.archives

- name: Make the GPUs ready for pods, now and at every boot
  trainyard_settings:
    name: nvidia
    files:
      - path: /usr/local/lib/trainyard/prepare-gpus
        content: "{{ lookup('file', 'prepare-gpus', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-gpus.service
        content: "{{ lookup('template', 'gpus.service.j2') }}"
    services: [trainyard-gpus]

- name: Count the GPUs
  ansible.builtin.import_tasks: ask.yml

- name: Check that the host has its GPUs
  ansible.builtin.assert:
    that: nvidia_report.gpus | length >= gpus
    fail_msg: >-
      It is declared with {{ gpus }} GPUs, and its driver finds {{ nvidia_report.gpus | length }}{{
      ' (%s)' % nvidia_report.error if nvidia_report.error else '' }}.
      Repair it, lower `gpus`, or set `maintenance: true`.
    quiet: true
  when: found.has_nvidia_driver or not ansible_check_mode
