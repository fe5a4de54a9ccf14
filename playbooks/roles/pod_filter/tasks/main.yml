---
# An NFS server goes by the caller's address, and a pod calls with its host's.
- name: Keep pods away from NFS servers, since teams share the cluster
  ansible.builtin.import_role:
    name: nft_table
  vars:
    nft_table_spec:
      name: pod-filter
      description: filter of what pods reach
      unit: trainyard-pod-filter
      table: trainyard_pods
      file: /etc/trainyard/pods.nft
      rules: "{{ lookup('template', 'pods.nft.j2') }}"
      before: kubelet.service
  when: ports_closed_to_pods | length > 0

- name: Remove that filter when it is no longer needed
  trainyard_settings:
    name: pod-filter
    remove: true
  when: not ports_closed_to_pods and 'pod-filter' in found.options
