---
# Installs one of `archives` with a command that reads it from standard input. Used by other roles.
# `archive_restarts` names the `trainyard_settings` task that then restarts its services.
- name: Install an archive whose build the host lacks
  when: found.archives[archive_name] | default('') != archives[archive_name].key
  vars:
    archive_copy: /var/lib/trainyard/archives/{{ archives[archive_name].file | basename }}
  block:
    - name: Copy {{ archive_name }}
      ansible.builtin.copy:
        src: "{{ archives[archive_name].file }}"
        dest: "{{ archive_copy | dirname }}/"
        mode: "0600"
      diff: false

    # The stamp comes last, so an interrupted run does this again.
    - name: Unpack {{ archive_name }}
      ansible.builtin.shell:
        cmd: >-
          {{ archive_command }} < {{ archive_copy | quote }}
          && rm {{ archive_copy | quote }}
          {% if archive_restarts is defined %}&& install -D /dev/null /var/lib/trainyard/pending/{{ archive_restarts }}{% endif %}
          && echo {{ archives[archive_name].key | quote }} > {{ archive_copy | dirname }}/{{ archive_name }}.installed
      changed_when: true
