---
- name: Describe the cluster to kubeadm, and give the API server the key for Secrets
  trainyard_settings:
    name: kubeadm
    files:
      - path: /etc/trainyard/kubeadm.yaml
        content: "{{ lookup('template', 'kubeadm.yaml.j2') }}"
      - path: /etc/trainyard/scheduler/settings.yaml
        content: "{{ lookup('file', 'scheduler.yaml', rstrip=false) }}"
      - path: /etc/kubernetes/pki/encryption.yaml
        content: "{{ lookup('file', 'encryption.yaml', rstrip=false) }}"
    secret: "{{ secrets_of_cluster.passwords.etcd[:32] | b64encode }}"

- name: Install etcd's tools
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: etcd_tools
    archive_command: tar --extract --zstd --directory=/usr/local/bin

# The role `node` brings the other control hosts in.
- name: Run the cluster from the control hosts that have it
  when: found.is_control_plane or inventory_hostname == control_host
  block:
    - name: Found or restore the cluster
      ansible.builtin.include_tasks: start.yml
      when: not found.is_control_plane or hostvars[control_host].found.restore_is_due

    - name: Look after the control plane
      ansible.builtin.import_tasks: upkeep.yml

    - name: Encrypt the Secrets that are in clear text
      ansible.builtin.include_tasks: encrypt.yml
      when: control_plane_has_clear_secrets
