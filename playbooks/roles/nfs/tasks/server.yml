---
- name: Serve the exports
  when: nfs_exports | length > 0
  block:
    - name: Make the exported folders
      ansible.builtin.command:
        argv: [install, --directory, --mode=1777, "{{ item.folder }}"]
        creates: "{{ item.folder }}"  # one that exists keeps its owner and mode
      loop: "{{ nfs_exports }}"

    - name: Write the exports
      ansible.builtin.import_tasks: allow_list.yml

    - name: Run the NFS server
      trainyard_settings:
        name: nfs
        files:
          - path: /etc/trainyard/nfs.conf
            content: "{{ lookup('file', 'nfs.conf', rstrip=false) }}"
          - path: /etc/systemd/system/trainyard-nfs.service
            content: "{{ lookup('template', 'nfs.service.j2') }}"
        services: [trainyard-nfs]
        restart: false  # every client would wait out its period of grace
        optional: true

- name: Stop an NFS server that has no export left
  trainyard_settings:
    name: nfs
    remove: true
  when: not nfs_exports and 'nfs' in found.options
