---
- name: Install containerd
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: containerd
    archive_command: tar --extract --zstd --directory={{ found.containerd.programs }}
    archive_restarts: containerd

- name: Use the declared registry mirror, or stop using one
  ansible.builtin.include_tasks: mirror.yml
  when: cluster.mirrors.registry is not none or found.has_registry_mirror

# containerd reads the registry's files at every pull.
- name: Point containerd at the cluster's registry, and give scripts and people a way to its containers
  trainyard_settings:
    name: registry-hosts
    files:
      - path: "{{ found.containerd.settings }}/certs.d/{{ registry_name }}/ca.crt"
        content: "{{ secrets_of_cluster.certificate }}"
      - path: "{{ found.containerd.settings }}/certs.d/{{ registry_name }}/hosts.toml"
        content: "{{ lookup('template', 'registry-hosts.toml.j2') }}"
      - { path: /usr/local/bin/trainyard-ctr, content: "{{ lookup('template', 'ctr.j2') }}", executable: true }
    secret: "{{ ('pull:' ~ secrets_of_cluster.passwords['registry-pull']) | b64encode }}"

# Containers outlive a restart: systemd ends only containerd itself (KillMode=process).
- name: Run containerd
  trainyard_settings:
    name: containerd
    files:
      - path: "{{ found.containerd.settings }}/config.toml"
        content: "{{ lookup('template', 'config.toml.j2') }}"
      - path: /etc/systemd/system/{{ found.containerd.unit }}.service
        content: "{{ lookup('template', 'containerd.service.j2') }}"
    services: ["{{ found.containerd.unit }}"]
