---
- name: Install containerd
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: containerd
    archive_command: tar --extract --zstd --directory=/usr/local/bin
    archive_restarts: containerd

- name: Send other pulls to the registry mirror
  trainyard_settings:
    name: registry-mirror
    files:
      - path: /etc/containerd/certs.d/_default/hosts.toml
        content: "{{ lookup('template', 'mirror-hosts.toml.j2') }}"
  when: cluster.mirrors.registry is not none

- name: Stop using a registry mirror that is no longer declared
  ansible.builtin.file:
    path: /etc/containerd/certs.d/_default
    state: absent
  when: cluster.mirrors.registry is none and found.has_registry_mirror

# containerd reads these at every pull.
- name: Point containerd at the cluster's registry
  trainyard_settings:
    name: registry-hosts
    files:
      - path: /etc/containerd/certs.d/{{ registry_name }}/ca.crt
        content: "{{ secrets_of_cluster.certificate }}"
      - path: /etc/containerd/certs.d/{{ registry_name }}/hosts.toml
        content: "{{ lookup('template', 'registry-hosts.toml.j2') }}"
    secret: "{{ ('pull:' ~ secrets_of_cluster.passwords['registry-pull']) | b64encode }}"

# Containers outlive a restart: systemd ends only containerd itself (KillMode=process).
- name: Run containerd
  trainyard_settings:
    name: containerd
    files:
      - path: /etc/containerd/config.toml
        content: "{{ lookup('template', 'config.toml.j2') }}"
      - path: /etc/systemd/system/containerd.service
        content: "{{ lookup('template', 'containerd.service.j2') }}"
    services: [containerd]
