---
- name: Take a control host that is leaving out of etcd
  hosts: all
  tasks:
    - name: Forget the member
      ansible.builtin.import_role:
        name: etcd
        tasks_from: forget_member.yml
