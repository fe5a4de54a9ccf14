---
# Its variables are read by the kubelet's role and by YARN's.
- name: Leave Kubernetes some of the host
  ansible.builtin.assert:
    that: yarn_share_mebibytes | int + 1024 <= found.mebibytes and yarn_share_cores | int <= found.cores
    fail_msg: >-
      {{ inventory_hostname }} has {{ found.mebibytes }} MiB and {{ found.cores }} cores, and YARN is to get {{ yarn_share_mebibytes }} and
      {{ yarn_share_cores }}. Lower `yarn`, and leave at least 1024 MiB.
    quiet: true
  when: yarn.share is not none
