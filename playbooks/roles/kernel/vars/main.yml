---
kernel_defaults:
  net.ipv4.ip_forward: "1"
  net.bridge.bridge-nf-call-iptables: "1"
# A host that is a container shares these with its machine, and leaves them alone.
kernel_global_defaults:
  # Every container's log and every mounted Secret takes a watch.
  fs.inotify.max_user_instances: "8192"
  fs.inotify.max_user_watches: "1048576"
kernel_settings: >-
  {{ kernel_defaults | combine({} if found.is_container else kernel_global_defaults, cluster.sysctl)
  | dict2items | rejectattr('value', 'none') }}
