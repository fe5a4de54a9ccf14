---
# Under its own name, from which the runtime's installer reads the architecture.
- name: Copy {{ ascend_part }}
  ansible.builtin.copy:
    src: "{{ ascend_sources[ascend_part] }}"
    dest: /var/lib/trainyard/archives/
    mode: "0700"
  diff: false

- name: Install {{ ascend_part }}
  ansible.builtin.command:
    argv: [sh, -c, "{{ lookup('file', 'install') }}", install, "{{ ascend_part }}", "{{ ascend[ascend_part].name }}", "{{ ascend[ascend_part].key }}"]
    expand_argument_vars: false
  changed_when: true
