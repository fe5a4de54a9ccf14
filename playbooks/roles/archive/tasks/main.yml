---
# Installs one of `archives`, if the host lacks that build of it. Used by other roles.
- name: Unpack {{ archive_name }}
  trainyard_archive:
    name: "{{ archive_name }}"
    file: "{{ archives[archive_name].file }}"
    key: "{{ archives[archive_name].key }}"
    command: "{{ archive_command }}"
    restarts: "{{ archive_restarts | default(omit) }}"
  when: found.archives[archive_name] | default('') != archives[archive_name].key
