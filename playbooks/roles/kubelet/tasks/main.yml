---
- name: Install Kubernetes
  ansible.builtin.include_tasks: install.yml
  when: >-
    archives.kubernetes.key != found.archives.kubernetes | default('')
    or archives[kubelet_images].key != found.archives[kubelet_images] | default('')

- name: Reach the API at its declared address
  ansible.builtin.import_role:
    name: api_address

# Before the kubelet restarts, which may not be newer than its API server.
- name: Upgrade Kubernetes
  ansible.builtin.command:
    argv: [sh, -c, "{{ lookup('file', 'upgrade') }}", upgrade, "v{{ versions.kubernetes }}"]
    expand_argument_vars: false
  when: found.is_node and found.settled.kubernetes != settled.kubernetes
  changed_when: true

- name: Run the kubelet
  trainyard_settings:
    name: kubelet
    files:
      - path: /usr/local/lib/trainyard/kubelet-limits
        content: "{{ lookup('template', 'kubelet-limits.j2') }}"
      - path: /etc/systemd/system/kubelet.service
        content: "{{ lookup('template', 'kubelet.service.j2') }}"
    services: [kubelet]
    start: "{{ found.is_node }}"  # else kubeadm starts it, once there is something for it to do

- name: Get the first images while the cluster starts
  ansible.builtin.include_tasks: early_images.yml
  when: inventory_hostname in early_images | default({}) and not (found.is_node or jump)
