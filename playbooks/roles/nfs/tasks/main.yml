---
- name: Run the NFS server, or stop it
  ansible.builtin.include_tasks: server.yml
  when: nfs_exports | length > 0 or 'nfs' in found.options
