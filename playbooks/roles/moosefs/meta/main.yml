---
# Projects hold their own copy of site.yml, in which this role stands for all volumes.
dependencies:
  - role: host_paths
