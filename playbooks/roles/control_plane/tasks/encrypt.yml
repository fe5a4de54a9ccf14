---
# Every API server must be able to read them before any is rewritten, so each step ends on all hosts first.
- name: Restart the API server with encryption
  ansible.builtin.command:
    argv: [bash, -c, "{{ lookup('file', 'encrypt-secrets') }}", encrypt, restart, "{{ inventory_hostname }}", "{{ ansible_host }}"]
    expand_argument_vars: false
  throttle: 1
  changed_when: true

- name: Encrypt the Secrets that exist
  ansible.builtin.command:
    argv: [bash, -c, "{{ lookup('file', 'encrypt-secrets') }}", encrypt, rewrite, "{{ inventory_hostname }}", "{{ ansible_host }}"]
    expand_argument_vars: false
  throttle: 1
  changed_when: true
