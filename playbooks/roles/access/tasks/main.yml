---
- name: Keep the cluster's credentials on this machine
  when: not ansible_check_mode or hostvars[control_host].found.is_node
  run_once: true
  block:
    - name: Read the administrator's kubeconfig
      trainyard_command:
        argv: [cat, /etc/kubernetes/admin.conf]
      delegate_to: "{{ control_host }}"
      register: access_admin
      check_mode: false
      changed_when: false
      no_log: true

    - name: Save the credentials
      trainyard_access:
        admin_conf: "{{ access_admin.stdout }}"
        namespace: "{{ cluster.namespace }}"
        registry:
          url: https://{{ api_address }}:{{ ports.push }}
          ca: "{{ secrets_of_cluster.certificate }}"
          user: push
          password: "{{ secrets_of_cluster.passwords['registry-push'] }}"
      no_log: true

    - name: Set the nodes' labels, taints and cordons
      trainyard_marks:
        prepared: "{{ ansible_play_hosts if 'all' in ansible_run_tags or 'cluster' in ansible_run_tags else [] }}"
      tags: [cluster]
