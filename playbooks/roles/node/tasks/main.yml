---
- name: Join the cluster
  ansible.builtin.include_tasks: join.yml
  when: inventory_hostname != control_host and not found.is_node

- name: Make the node a control host
  ansible.builtin.include_tasks:
    file: promote.yml
    apply: { tags: [cluster] }
  when: is_control and inventory_hostname != control_host and not found.is_control_plane and not ansible_check_mode

- name: Come back into a cluster that has forgotten the node
  ansible.builtin.import_tasks: register.yml
  when: found.is_node

- name: Watch the host
  ansible.builtin.import_role:
    name: monitoring
  tags: [monitoring]

- name: Record the settings that needed the host idle
  trainyard_settings:
    name: settled
    files:
      - path: /etc/trainyard/settled.json
        content: "{{ settled | to_nice_json }}\n"
  when: found.is_node and found.settled != settled
