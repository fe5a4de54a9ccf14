---
- name: Reach the host and become root
  trainyard_facts:

- name: Reach the control host and become root
  trainyard_facts:
  delegate_to: "{{ control_host }}"
  delegate_facts: true
  run_once: true
  when: control_host not in ansible_play_hosts_all

- name: Check that the host can be a node
  ansible.builtin.assert:
    that: preflight_problems | length == 0
    fail_msg: "{{ preflight_problems | join('\n') }}"
    quiet: true
