---
- name: Install containerd
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: containerd
    archive_command: tar --extract --zstd --directory=/usr/local/bin
    archive_notify: Restart containerd

- name: Make containerd's folders
  ansible.builtin.file:
    path: /etc/containerd/certs.d/{{ item }}
    state: directory
    mode: "0755"
  loop: "{{ [registry_name] + (['_default'] if cluster.mirrors.registry else []) }}"

- name: Trust the cluster's registry
  ansible.builtin.copy:
    content: "{{ secrets_of_cluster.certificate }}"
    dest: /etc/containerd/certs.d/{{ registry_name }}/ca.crt
    mode: "0644"

- name: Let containerd pull from it
  ansible.builtin.template:
    src: registry-hosts.toml.j2
    dest: /etc/containerd/certs.d/{{ registry_name }}/hosts.toml
    mode: "0600"
  diff: false

- name: Send other pulls to the registry mirror
  ansible.builtin.template:
    src: mirror-hosts.toml.j2
    dest: /etc/containerd/certs.d/_default/hosts.toml
    mode: "0644"
  when: cluster.mirrors.registry is not none

- name: Stop using a registry mirror that is no longer declared
  ansible.builtin.file:
    path: /etc/containerd/certs.d/_default
    state: absent
  when: cluster.mirrors.registry is none and found.has_registry_mirror

- name: Configure containerd
  ansible.builtin.template:
    src: config.toml.j2
    dest: /etc/containerd/config.toml
    mode: "0644"
  notify: Restart containerd

- name: Write containerd's service
  ansible.builtin.copy:
    src: containerd.service
    dest: /etc/systemd/system/containerd.service
    mode: "0644"
  register: containerd_unit
  notify: Restart containerd

- name: Apply the settings so far
  ansible.builtin.meta: flush_handlers

- name: Run containerd
  ansible.builtin.systemd_service:
    name: containerd
    enabled: true
    state: started
  when: not (ansible_check_mode and containerd_unit is changed)
