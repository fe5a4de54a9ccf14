---
- name: Get a short-lived token from the control host
  trainyard_command:
    argv: [sh, -c, "{{ lookup('file', 'invite') }}"]
  delegate_to: "{{ control_host }}"
  throttle: 8  # sshd takes ten sessions on one connection
  register: node_invitation
  no_log: true

# The token goes in by standard input, to stay out of argument lists and off the disk.
- name: Run kubeadm join
  ansible.builtin.command:
    cmd: >-
      flock --timeout 600 /run/trainyard-kubeadm.lock sh -c
      'test -e /etc/kubernetes/kubelet.conf
      || kubeadm join --config=/dev/stdin --ignore-preflight-errors={{ node_tolerated | join(",") }}'
    stdin: "{{ '' if ansible_check_mode else lookup('template', 'join.yaml.j2') }}"
    creates: /etc/kubernetes/kubelet.conf
  register: node_join
  failed_when: false
  no_log: true

- name: Say why the host could not join
  ansible.builtin.fail:
    msg: "{{ node_join.stderr | default(node_join.msg) | regex_replace('[a-z0-9]{6}\\.[a-z0-9]{16}', '[token]') }}"
  when: node_join.rc | default(1) != 0
