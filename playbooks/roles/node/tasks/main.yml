---
- name: Bring the host into the cluster, or into its control plane
  ansible.builtin.include_tasks: new.yml
  when: inventory_hostname != control_host and not (found.is_node and (found.is_control_plane or not is_control))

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
