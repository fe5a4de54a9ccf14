---
# The last is for those who come through a jump host.
api_address_names: "{{ [ansible_host, api_address, '127.0.0.1'] | unique }}"
# As kubeadm has it, a control host's kubelet needs no other host.
api_address_servers:
  kubelet: "{{ 'https://%s:6443' % ansible_host if found.is_control_plane or inventory_hostname == control_host else api_url }}"
  admin: "{{ api_url }}"
api_address_is_uncertified: "{{ found.is_control_plane and api_address_names is not subset(found.api_addresses) }}"
api_address_stale_servers: "{{ found.servers | dict2items | reject('in', api_address_servers | dict2items) | list }}"
api_address_undeclared: "{{ ['keepalived', 'haproxy'] | select('in', found.options) | list if cluster.endpoint is none else [] }}"
