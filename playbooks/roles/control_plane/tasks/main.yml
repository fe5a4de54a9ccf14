---
- name: Describe the cluster to kubeadm
  trainyard_settings:
    name: kubeadm
    files:
      - path: /etc/trainyard/kubeadm.yaml
        content: "{{ lookup('template', 'kubeadm.yaml.j2') }}"

- name: Start the control plane
  ansible.builtin.script:
    cmd: kubeadm-init
    creates: /etc/kubernetes/trainyard-initialised

- name: Set the cluster's DNS up
  trainyard_settings:
    name: coredns
    files:
      - path: /etc/trainyard/coredns.yaml
        content: "{{ lookup('template', 'coredns.yaml.j2') }}"
    command: "{{ kubectl + ['apply', '--filename=/etc/trainyard/coredns.yaml'] }}"
