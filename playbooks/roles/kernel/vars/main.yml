---
kernel_defaults:
  net.ipv4.ip_forward: "1"
  net.bridge.bridge-nf-call-iptables: "1"
  # Every container's log and every mounted Secret takes a watch.
  fs.inotify.max_user_instances: "8192"
  fs.inotify.max_user_watches: "1048576"
kernel_settings: "{{ kernel_defaults | combine(cluster.sysctl) | dict2items | rejectattr('value', 'none') }}"
