---
- name: Look for the node
  trainyard_command:
    argv: [kubectl, --kubeconfig=/etc/kubernetes/kubelet.conf, --request-timeout=30s, get, "--raw=/api/v1/nodes/{{ inventory_hostname }}"]
  register: node_object
  check_mode: false
  changed_when: false
  failed_when: false

# A kubelet registers only when it starts.
- name: Register the node again
  ansible.builtin.systemd_service:
    name: kubelet
    state: restarted
  when: "'NotFound' in node_object.stderr | default('')"
