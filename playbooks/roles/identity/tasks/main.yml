---
- name: Make the folder for trainyard's settings
  ansible.builtin.file:
    path: /etc/trainyard
    state: directory
    mode: "0755"

# Preflight reads this: it marks the host as ours, and holds what cannot change once it has joined.
- name: Record the host's place in the cluster
  ansible.builtin.copy:
    content: "{{ identity | to_nice_json }}\n"
    dest: /etc/trainyard/identity.json
    mode: "0644"
