---
# Projects hold their own copy of site.yml, in which this role stands for all volumes.
dependencies:
  - { role: storage_ports, tags: [volumes] }
  - { role: pod_filter, tags: [volumes] }
  - { role: host_paths, tags: [volumes] }
  - { role: nfs, tags: [volumes] }
  - { role: hdfs, tags: [volumes], when: hdfs.clients | length > 0 }
  - { role: yarn, tags: [yarn], when: "yarn.clients | length > 0 or 'yarn-ports' in found.options" }
  - { role: mounts, tags: [volumes] }
