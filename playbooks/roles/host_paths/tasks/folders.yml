---
- name: Make the folders of host path volumes
  ansible.builtin.command:
    argv: [install, --directory, --mode=1777, "{{ item.path }}"]
    creates: "{{ item.path }}"  # one that exists keeps its owner and mode
  loop: "{{ host_paths }}"

- name: Make their places among the volumes
  ansible.builtin.file:
    path: "{{ item.mount_point }}"
    state: directory
    mode: "0755"
  loop: "{{ host_paths }}"

- name: Link them there
  ansible.builtin.file:
    src: "{{ item.path }}"
    dest: "{{ item.files_folder }}"
    state: link
    follow: false
    force: "{{ ansible_check_mode }}"  # the folders are then not made
  loop: "{{ host_paths }}"
