---
- name: Make the declared users
  ansible.builtin.user:
    name: "{{ item }}"
    shell: /bin/bash
  loop: "{{ cluster.users | list }}"
  register: users_made

- name: Add their keys
  ansible.builtin.include_tasks: keys.yml
  loop: "{{ users_made.results | selectattr('home', 'defined') }}"
  loop_control:
    loop_var: users_account
    label: "{{ users_account.item }}"

- name: Grant sudo
  ansible.builtin.template:
    src: sudoers.j2
    dest: /etc/sudoers.d/trainyard
    mode: "0440"
    validate: visudo -cf %s
  when: users_with_sudo | length > 0

- name: Take back sudo that is no longer declared
  ansible.builtin.file:
    path: /etc/sudoers.d/trainyard
    state: absent
  when: users_with_sudo | length == 0 and found.grants_sudo
