---
- name: Ask the driver for its GPUs
  ansible.builtin.command:
    argv: [timeout, "120", python3, "-"]
    stdin: "{{ nvidia_report_script }}"
  register: nvidia_answer
  check_mode: false
  changed_when: false
