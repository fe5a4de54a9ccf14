---
# Each volume is a MooseFS installation of its own: a master, chunk servers, and a mount on every worker.
- name: Run the volumes' masters
  trainyard_settings:
    name: moosefs-master-{{ moosefs_volume.name }}
    files:
      - { path: "{{ moosefs_config }}-master.cfg", content: "{{ lookup('template', 'master.cfg.j2') }}", group: mfs }
      - { path: "{{ moosefs_config }}-exports.cfg", content: "{{ lookup('template', 'exports.cfg.j2') }}", group: mfs }
      - path: /etc/systemd/system/trainyard-moosefs-master-{{ moosefs_volume.name }}.service
        content: "{{ lookup('template', 'master.service.j2') }}"
    secret: "{{ moosefs_password }}"
    services: ["trainyard-moosefs-master-{{ moosefs_volume.name }}"]
  loop: "{{ moosefs.masters }}"
  loop_control: &moosefs_each_volume
    loop_var: moosefs_volume
    label: "{{ moosefs_volume.name }}"

- name: Run the volumes' metaloggers
  trainyard_settings:
    name: moosefs-metalogger-{{ moosefs_volume.name }}
    files:
      - { path: "{{ moosefs_config }}-metalogger.cfg", content: "{{ lookup('template', 'metalogger.cfg.j2') }}" }
      - path: /etc/systemd/system/trainyard-moosefs-metalogger-{{ moosefs_volume.name }}.service
        content: "{{ lookup('template', 'metalogger.service.j2') }}"
    services: ["trainyard-moosefs-metalogger-{{ moosefs_volume.name }}"]
  loop: "{{ moosefs.metaloggers }}"
  loop_control: *moosefs_each_volume

- name: Run the volumes' chunk servers
  trainyard_settings:
    name: moosefs-chunkserver-{{ moosefs_volume.name }}
    files:
      - { path: "{{ moosefs_config }}-chunkserver.cfg", content: "{{ lookup('template', 'chunkserver.cfg.j2') }}", group: mfs }
      - path: /etc/systemd/system/trainyard-moosefs-chunkserver-{{ moosefs_volume.name }}.service
        content: "{{ lookup('template', 'chunkserver.service.j2') }}"
    secret: "{{ moosefs_password }}"
    services: ["trainyard-moosefs-chunkserver-{{ moosefs_volume.name }}"]
  loop: "{{ moosefs.chunkservers }}"
  loop_control: *moosefs_each_volume

- name: Mount the volumes
  trainyard_settings:
    name: moosefs-mount-{{ moosefs_volume.name }}
    files:
      - { path: "{{ moosefs_config }}-mount.cfg", content: "{{ lookup('template', 'mount.cfg.j2') }}" }
      - path: /etc/systemd/system/trainyard-moosefs-mount-{{ moosefs_volume.name }}.service
        content: "{{ lookup('template', 'mount.service.j2') }}"
    secret: "{{ moosefs_password }}"
    services: ["trainyard-moosefs-mount-{{ moosefs_volume.name }}"]
    restart: false  # pods ride out a restarted server, but a restarted mount would cut them off
  loop: "{{ moosefs.mounts }}"
  loop_control: *moosefs_each_volume

# Files inherit both settings from their folder. Only a new value is worth a walk over those that exist.
# Nothing can be fetched from the trash here, and a day of replaced checkpoints would fill the volume.
- name: Set how many copies the volumes keep, and free the space of deleted files at once
  trainyard_command:
    argv: [sh, -e, -s, "{{ item.files_folder }}", "{{ item.goal | string }}"]
    stdin: |
      test "$(mfsgetgoal "$1")" = "$1: $2" || mfssetgoal -r "$2" "$1"
      test "$(mfsgettrashtime "$1")" = "$1: 0" || mfssettrashtime -r 0 "$1"
  loop: "{{ moosefs.masters }}"
  loop_control:
    label: "{{ item.name }}"
  register: moosefs_settings
  changed_when: moosefs_settings.stdout != ''
