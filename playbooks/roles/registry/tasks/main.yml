---
# Two servers share one store. Nodes hold only the password of the one that cannot write.
- name: Write the registry's service
  ansible.builtin.template:
    src: trainyard-registry@.service.j2
    dest: /etc/systemd/system/trainyard-registry@.service
    mode: "0644"
  register: registry_unit

- name: Configure the registry
  ansible.builtin.template:
    src: registry.yml.j2
    dest: /etc/trainyard/registry-{{ item }}.yml
    mode: "0644"
  loop: [pull, push]
  register: registry_settings

- name: Run the registry
  ansible.builtin.systemd_service:
    name: trainyard-registry@{{ item.item }}
    enabled: true
    daemon_reload: "{{ registry_unit is changed }}"
    state: "{{ 'restarted' if item is changed or registry_unit is changed else 'started' }}"
  loop: "{{ registry_settings.results }}"
  loop_control:
    label: "{{ item.item }}"
  when: not (ansible_check_mode and registry_unit is changed)
