---
- name: Make the SSH folder of {{ users_account.item }}
  ansible.builtin.file:
    path: "{{ users_account.home }}/.ssh"
    state: directory
    follow: false
    owner: "{{ users_account.item }}"
    mode: "0700"

- name: Authorise the keys of {{ users_account.item }}
  ansible.builtin.lineinfile:
    path: "{{ users_account.home }}/.ssh/authorized_keys"
    line: "{{ item }}"
    create: true
    owner: "{{ users_account.item }}"
    mode: "0600"
  loop: "{{ cluster.users[users_account.item]['keys'] }}"
