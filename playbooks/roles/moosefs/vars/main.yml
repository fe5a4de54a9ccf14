---
moosefs_password: "{{ secrets_of_cluster.passwords['moosefs-' ~ moosefs_volume.name] }}"
moosefs_config: /etc/trainyard/moosefs-{{ moosefs_volume.name }}
