---
# What `pulumi destroy` runs. Volume data, the registry's images, secrets and packages stay on the hosts.
- name: Check every host before any is changed
  hosts: all
  any_errors_fatal: true
  tasks:
    - name: Reach the host and become root
      trainyard_facts:

- name: Take the cluster down
  hosts: all
  roles:
    - role: reset
      when: found.identity.name | default('') == inventory_hostname
