---
- name: Install kubeadm, kubectl and the kubelet
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: kubernetes
    archive_command: tar --extract --zstd --directory=/usr/local/bin
    archive_restarts: kubelet

# Side-loaded and pinned, so that a node comes back after a reboot even while the registry is down.
- name: Load the images that Kubernetes starts from
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: "{{ kubelet_images }}"
    archive_command: trainyard-ctr images import --label=io.cri-containerd.pinned=pinned -
