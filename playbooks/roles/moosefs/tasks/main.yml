---
# Each volume is a MooseFS installation of its own: a master, chunk servers, and a mount on every worker.
- name: Run the volumes' masters
  ansible.builtin.include_tasks: service.yml
  loop: "{{ moosefs.masters }}"
  loop_control: &moosefs_each_volume
    loop_var: moosefs_volume
    label: "{{ moosefs_volume.name }}"
  vars:
    moosefs_part: master
    moosefs_files: [master.cfg, exports.cfg]

- name: Run the volumes' chunk servers
  ansible.builtin.include_tasks: service.yml
  loop: "{{ moosefs.chunkservers }}"
  loop_control: *moosefs_each_volume
  vars:
    moosefs_part: chunkserver
    moosefs_files: [chunkserver.cfg]

- name: Mount the volumes
  ansible.builtin.include_tasks: service.yml
  loop: "{{ moosefs.mounts }}"
  loop_control: *moosefs_each_volume
  vars:
    moosefs_part: mount
    moosefs_files: [mount.cfg]

# Files inherit the goal of their folder. Only a new goal is worth a walk over those that exist.
- name: Set how many copies the volumes keep
  ansible.builtin.shell:
    cmd: >-
      test "$(mfsgetgoal {{ item.files_folder | quote }})" = {{ (item.files_folder ~ ': ' ~ item.goal) | quote }}
      || mfssetgoal -r {{ item.goal }} {{ item.files_folder | quote }}
  loop: "{{ moosefs.masters }}"
  loop_control:
    label: "{{ item.name }}"
  register: moosefs_goal
  changed_when: moosefs_goal.stdout != ''
