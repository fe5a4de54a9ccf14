---
- name: Make the adapters ready for pods, now and at every boot
  trainyard_settings:
    name: rdma
    files:
      - path: /usr/local/lib/trainyard/prepare-fabric
        content: "{{ lookup('file', 'prepare-fabric', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-fabric.service
        content: "{{ lookup('template', 'fabric.service.j2') }}"
      - path: /etc/security/limits.d/90-trainyard-rdma.conf
        content: "# Written by trainyard, for logins. Pods have containerd's limit, which is the same.\n* - memlock unlimited\n"
      - path: "{{ rdma.file }}"
        content: "{{ lookup('template', 'nccl.conf.j2') }}"
    services: [trainyard-fabric]
    optional: true
  when: rdma is not none

- name: Check that the host has its adapters and interfaces
  ansible.builtin.command:
    argv: "{{ ['sh', '/usr/local/lib/trainyard/prepare-fabric', '--check'] + rdma.addresses.items() | map('join', '=') | list }}"
  register: rdma_checked
  changed_when: rdma_checked.stdout != ''
  when: rdma is not none

- name: Stop offering a fabric that is no longer declared
  trainyard_settings:
    name: rdma
    remove: true
  when: rdma is none and 'rdma' in found.options
