---
- name: Write the clients' configuration
  trainyard_settings:
    name: yarn-{{ yarn_client.name }}
    files:
      - { path: "{{ yarn_client.config }}/yarn-site.xml", content: "{{ lookup('template', 'client.xml.j2') }}" }
  loop: "{{ yarn.clients }}"
  loop_control:
    loop_var: yarn_client
    label: "{{ yarn_client.name }}"

- name: Stop what is no longer declared
  trainyard_settings:
    name: yarn-{{ item.key }}
    remove: true
  loop: "{{ {'nodemanager': yarn.share, 'resourcemanager': yarn.leads, 'ports': yarn.own} | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  when: not item.value and 'yarn-' ~ item.key in found.options

- name: Run the servers
  ansible.builtin.include_tasks:
    file: servers.yml
    apply: { tags: [yarn] }
  when: yarn.own is not none
