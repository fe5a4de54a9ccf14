---
- name: Ask the driver for its GPUs
  trainyard_command:
    argv: "{{ ['timeout', '240', 'python3', '-'] + nvidia_tests | default([]) }}"
    stdin: "{{ nvidia_report_script }}"
  register: nvidia_answer
  check_mode: false
  changed_when: false
