---
- name: Describe the cluster to kubeadm
  ansible.builtin.template:
    src: kubeadm.yaml.j2
    dest: /etc/trainyard/kubeadm.yaml
    mode: "0644"

- name: Start the control plane
  ansible.builtin.script:
    cmd: kubeadm-init
    creates: /etc/kubernetes/trainyard-initialised

- name: Write the cluster's DNS settings
  ansible.builtin.template:
    src: coredns.yaml.j2
    dest: /etc/trainyard/coredns.yaml
    mode: "0644"

- name: Apply the cluster's DNS settings
  ansible.builtin.command:
    argv: "{{ kubectl + ['apply', '--filename=/etc/trainyard/coredns.yaml'] }}"
  register: control_plane_dns
  changed_when: "'unchanged' not in control_plane_dns.stdout"
