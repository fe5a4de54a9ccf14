---
# Each step ends on every member before the next begins. Pods go on meanwhile.
- name: Restore etcd
  ansible.builtin.include_tasks: restore_step.yml
  loop: [unpack, stop, swap, start]
  loop_control:
    loop_var: etcd_step
