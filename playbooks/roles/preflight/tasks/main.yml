---
- name: Reach the host and become root
  trainyard_facts:

- name: Check that the host can be a node
  ansible.builtin.assert:
    that: preflight_problems | length == 0
    fail_msg: "{{ preflight_problems | join('\n') }}"
    quiet: true
