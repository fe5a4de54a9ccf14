---
- name: Check every host before any is changed
  hosts: all
  any_errors_fatal: true
  roles:
    - { role: preflight, tags: [always] }

- name: Prepare the hosts
  hosts: all
  roles:
    - { role: artifacts, tags: [artifacts, containerd, kubelet] }
    - { role: identity, tags: [always] }
    - { role: mirrors, tags: [mirrors] }
    - { role: packages, tags: [packages] }
    - { role: users, tags: [users] }
    - { role: time, tags: [time] }
    - { role: kernel, tags: [kernel] }
    - { role: swap, tags: [swap] }
    - { role: secrets, tags: [always] }
    - { role: registry, tags: [registry], when: is_control }
    - { role: containerd, tags: [containerd] }
    - { role: kubelet, tags: [kubelet] }
    - { role: moosefs, tags: [moosefs] }

- name: Build the cluster
  hosts: all
  vars:
    control_has_failed: "{{ control_host in ansible_play_hosts_all and control_host not in ansible_play_hosts }}"
  roles:
    - { role: control_plane, tags: [cluster], when: is_control }
    - { role: node, tags: [cluster], when: not control_has_failed }
    - { role: access, tags: [access], when: not control_has_failed }
