---
- name: Provide the HDFS volumes
  ansible.builtin.include_tasks: volumes.yml
