---
- name: Send other pulls to the registry mirror
  trainyard_settings:
    name: registry-mirror
    files:
      - path: "{{ found.containerd.settings }}/certs.d/_default/hosts.toml"
        content: "{{ lookup('template', 'mirror-hosts.toml.j2') }}"
  when: cluster.mirrors.registry is not none

- name: Stop using a registry mirror that is no longer declared
  ansible.builtin.file:
    path: "{{ found.containerd.settings }}/certs.d/_default"
    state: absent
  when: cluster.mirrors.registry is none and found.has_registry_mirror
