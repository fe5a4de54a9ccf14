---
- name: Check that Fabric Manager runs
  when: nvidia.fabric_manager and not ansible_check_mode
  block:
    - name: Start Fabric Manager
      ansible.builtin.systemd_service:
        name: nvidia-fabricmanager
        state: started
  rescue:
    - name: Say that Fabric Manager does not run
      ansible.builtin.fail:
        msg: >-
          It is declared with `fabric_manager`, but nvidia-fabricmanager is missing or does not start.
          It must have exactly the driver's version. See `journalctl -u nvidia-fabricmanager` there.

# A context takes some hundred megabytes of a GPU's memory, which a run that trains there may need.
- name: Call CUDA on the GPUs
  ansible.builtin.import_tasks: ask.yml
  vars:
    nvidia_tests: "{{ ['--cuda'] + ([] if ansible_check_mode else ['--wait'] + ([] if nvidia_may_be_busy else ['--compute'])) }}"

- name: Check that the host has its GPUs
  ansible.builtin.assert:
    that: nvidia_report.gpus | length >= gpus and nvidia_report.cuda_error | length == 0
    fail_msg: "{{ nvidia_too_few if nvidia_report.gpus | length < gpus else nvidia_no_cuda }}"
    quiet: true
  vars:
    nvidia_too_few: >-
      It is declared with {{ gpus }} GPUs, and its driver finds {{ nvidia_report.gpus | length }}{{
      ' (%s)' % nvidia_report.error if nvidia_report.error else '' }}.
      Repair it, lower `gpus`, or set `maintenance: true`.
    nvidia_no_cuda: Its driver lists the GPUs, but {{ nvidia_report.cuda_error }}
  when: found.has_nvidia_driver or not ansible_check_mode
