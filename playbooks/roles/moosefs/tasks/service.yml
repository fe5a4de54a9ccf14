---
- name: Configure the MooseFS {{ moosefs_part ~ ' of ' ~ moosefs_volume.name }}
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: /etc/trainyard/moosefs-{{ moosefs_volume.name }}-{{ item }}
    owner: root
    group: "{{ 'root' if moosefs_part == 'mount' else 'mfs' }}"
    mode: "0640"
  loop: "{{ moosefs_files }}"
  register: moosefs_settings
  diff: false

- name: Write the service of the MooseFS {{ moosefs_part ~ ' of ' ~ moosefs_volume.name }}
  ansible.builtin.template:
    src: "{{ moosefs_part }}.service.j2"
    dest: /etc/systemd/system/trainyard-moosefs-{{ moosefs_part }}-{{ moosefs_volume.name }}.service
    mode: "0644"
  register: moosefs_unit

# Clients ride out a restarted server. A restarted mount would cut off every pod that uses it, so is left alone.
- name: Run the MooseFS {{ moosefs_part ~ ' of ' ~ moosefs_volume.name }}
  ansible.builtin.systemd_service:
    name: trainyard-moosefs-{{ moosefs_part }}-{{ moosefs_volume.name }}
    enabled: true
    daemon_reload: "{{ moosefs_unit is changed }}"
    state: "{{ 'restarted' if moosefs_part != 'mount' and (moosefs_settings is changed or moosefs_unit is changed) else 'started' }}"
  when: not (ansible_check_mode and moosefs_unit is changed)
