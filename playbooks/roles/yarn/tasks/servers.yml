---
- name: Install YARN
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: yarn
    archive_command: sh -c {{ lookup('file', 'install') | quote }} install yarn

- name: Install Spark and Angel, with their Java and Python
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: spark
    archive_command: sh -c {{ lookup('file', 'install') | quote }} install spark --zstd --strip-components=2 opt/conda

- name: Close the ports before any is open
  ansible.builtin.import_role:
    name: yarn_ports

- name: Offer spark-submit
  ansible.builtin.template:
    src: spark-submit.j2
    dest: /usr/local/bin/trainyard-spark-submit
    mode: "0755"

# Containers and applications outlive a restart of either.
- name: Run the ResourceManager and the NodeManager
  trainyard_settings:
    name: yarn-{{ yarn_server }}
    files:
      - { path: "/etc/trainyard/yarn/{{ yarn_server }}/yarn-site.xml", content: "{{ lookup('template', 'server.xml.j2') }}" }
      - { path: "/etc/trainyard/yarn/{{ yarn_server }}/capacity-scheduler.xml", content: "{{ lookup('file', 'capacity-scheduler.xml') }}" }
      - { path: "/etc/trainyard/yarn/{{ yarn_server }}/log4j.properties", content: "{{ lookup('file', '../../hdfs/files/log4j.properties') }}" }
      - { path: "/etc/systemd/system/trainyard-yarn-{{ yarn_server }}.service", content: "{{ lookup('template', 'server.service.j2') }}" }
    services: ["trainyard-yarn-{{ yarn_server }}"]
    optional: true
  loop: "{{ (['resourcemanager'] if yarn.leads else []) + (['nodemanager'] if yarn.share else []) }}"
  loop_control:
    loop_var: yarn_server
