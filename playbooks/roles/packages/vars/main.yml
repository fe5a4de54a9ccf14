---
# One transaction for all roles: apt takes seconds to start. Docker's containerd.io brings a runc, and conflicts with Debian's.
packages_wanted: >-
  {{ ['containernetworking-plugins', 'iproute2', 'iptables', 'kmod', 'nftables', 'procps', 'zstd']
     + ([] if found.has_runc else ['runc'])
     + ([] if found.time_service else ['chrony'])
     + (['sudo'] if cluster.users.values() | selectattr('sudo') | list else [])
     + (['apache2-utils', 'docker-registry', 'openssl'] if is_control else [])
     + (['haproxy', 'keepalived'] if is_control and cluster.endpoint else [])
     + (['rsync', 'socat'] if is_control and control_addresses | length > 1 else [])
     + (['ca-certificates'] if proxy else [])
     + (['ibverbs-providers', 'ibverbs-utils', 'rdma-core'] if rdma and not found.has_ofed else [])
     + (['dkms', 'gcc', 'make', 'net-tools', 'pciutils', packages_kernel_headers] if 'driver' in ascend else [])
     + (['prometheus-node-exporter'] + (['prometheus'] if is_control else []) if cluster.monitoring else [])
     + (['moosefs-master'] if moosefs.masters else [])
     + (['moosefs-chunkserver'] if moosefs.chunkservers else [])
     + (['moosefs-metalogger'] if moosefs.metaloggers else [])
     + (['moosefs-client'] if moosefs.mounts or 'moosefs' in packages_mounted else [])
     + (['e2fsprogs', 'nfs-ganesha', 'nfs-ganesha-vfs', 'rpcbind'] if nfs_exports else [])
     + ((['nfs-common'] if found.kernel_has.nfs else ['libnfs-utils', 'python3-fusepy']) if 'nfs' in packages_mounted else [])
     + ((['ceph-common'] if found.kernel_has.ceph else ['ceph-fuse']) if 'cephfs' in packages_mounted else [])
     + (['python3-crc32c', 'python3-fusepy'] if 'hdfs' in packages_mounted else [])
     + (['libnss-myhostname'] if yarn.own else [])
     + ([packages_java] if hdfs.namenodes or hdfs.datanodes or hdfs.checkpointers or yarn.own else []) }}
packages_mounted: "{{ mounts | map(attribute='kind') | list }}"
packages_java: openjdk-{{ 21 if found.system.version_id == '13' else 17 }}-jre-headless
packages_kernel_headers: linux-headers-{{ 'amd64' if found.system.id == 'debian' else 'generic' }}
packages_missing: "{{ packages_wanted | reject('in', found.packages.split()) | list }}"

# These run under units of our own.
packages_with_stock_units: >-
  {{ packages_missing | select('match', 'docker-registry|haproxy|keepalived|moosefs-(master|chunkserver|metalogger)|nfs-ganesha$|prometheus') | list }}
