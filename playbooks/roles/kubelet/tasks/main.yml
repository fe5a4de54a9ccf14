---
- name: Install kubeadm, kubectl and the kubelet
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: kubernetes
    archive_command: tar --extract --zstd --directory=/usr/local/bin
    archive_notify: Restart the kubelet

# Side-loaded and pinned, so that a node comes back after a reboot even while the registry is down.
- name: Load the images that Kubernetes starts from
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: "{{ 'control_images' if is_control else 'worker_images' }}"
    archive_command: ctr --namespace=k8s.io images import --label=io.cri-containerd.pinned=pinned -

- name: Write the kubelet's service
  ansible.builtin.template:
    src: kubelet.service.j2
    dest: /etc/systemd/system/kubelet.service
    mode: "0644"
  register: kubelet_unit
  notify: Restart the kubelet

# kubeadm starts it, once there is something for it to do.
- name: Start the kubelet at every boot
  ansible.builtin.systemd_service:
    name: kubelet
    enabled: true
    daemon_reload: "{{ kubelet_unit is changed }}"
    state: "{{ 'started' if found.is_node else omit }}"
  when: not (ansible_check_mode and kubelet_unit is changed)
