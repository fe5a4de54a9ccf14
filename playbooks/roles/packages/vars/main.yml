---
# One transaction for all roles: apt takes seconds to start.
packages_wanted: >-
  {{ ['containernetworking-plugins', 'iproute2', 'iptables', 'kmod', 'procps', 'runc', 'zstd']
     + (['chrony'] if cluster.ntp or not found.has_other_time_service else [])
     + (['sudo'] if cluster.users.values() | selectattr('sudo') | list else [])
     + (['apache2-utils', 'docker-registry', 'openssl'] if is_control else [])
     + (['moosefs-master'] if moosefs.masters else [])
     + (['moosefs-chunkserver'] if moosefs.chunkservers else [])
     + (['moosefs-client'] if moosefs.mounts else []) }}
packages_missing: "{{ packages_wanted | reject('in', found.packages) | list }}"

# These run under units of our own, on the ports that their stock units would take.
packages_with_stock_units: "{{ packages_missing | intersect(['docker-registry', 'moosefs-master', 'moosefs-chunkserver']) }}"
