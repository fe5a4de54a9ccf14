---
# An NFS server goes by the caller's address, and a pod calls with its host's.
- name: Keep pods away from NFS servers, since teams share the cluster
  trainyard_settings:
    name: pod-filter
    files:
      - path: /etc/trainyard/pods.nft
        content: "{{ lookup('template', 'pods.nft.j2') }}"
      - path: /etc/systemd/system/trainyard-pod-filter.service
        content: "{{ lookup('file', 'filter.service', rstrip=false) }}"
    services: [trainyard-pod-filter]
    restart: false  # the way would be open for a moment
    command: [nft, --file, /etc/trainyard/pods.nft]
    optional: true
  when: ports_closed_to_pods | length > 0

- name: Remove that filter when it is no longer needed
  trainyard_settings:
    name: pod-filter
    remove: true
  when: not ports_closed_to_pods and 'pod-filter' in found.options
