---
preflight_changed_identity: >-
  {{ {'data_root': none} | combine(found.identity) | dict2items | selectattr('key', 'in', identity)
     | reject('in', identity | dict2items) | items2dict }}
preflight_systems: [[debian, "12"], [debian, "13"], [ubuntu, "22.04"], [ubuntu, "24.04"]]
preflight_control: "{{ hostvars[control_host].found }}"
preflight_minors: "{{ [found.settled.kubernetes, settled.kubernetes] | map('split', '.') | map('last') | map('int') | list }}"
preflight_is_restoring: "{{ inventory_hostname == control_host and found.restore_is_due }}"

preflight_checks:
  - fails: "{{ [found.system.id, found.system.version_id] not in preflight_systems or found.architecture != 'x86_64' }}"
    message: >-
      It runs {{ found.system.id }} {{ found.system.version_id }} on {{ found.architecture }}.
      This release supports Debian 12 and 13, and Ubuntu 22.04 and 24.04, on x86_64.
  - fails: "{{ not found.has_systemd }}"
    message: It was not started by systemd, which runs the cluster's services.
  - fails: "{{ not found.has_default_route }}"
    message: It has no default route, without which it cannot reach Service addresses. Add one; it need lead nowhere.
  - fails: "{{ is_control and found.cores < 2 }}"
    message: It has one core, and a control host needs two.
  - fails: "{{ found.is_node and not found.identity }}"
    message: >-
      It is a node of a cluster that trainyard did not build.
      If that cluster can do without it, run `kubeadm reset` there.
  - fails: "{{ cluster.ntp | length > 0 and found.time_service not in ['', 'chrony', 'systemd-timesyncd'] }}"
    message: >-
      It keeps its clock with {{ found.time_service }}, whose settings trainyard does not write.
      Remove that package, or give it the servers yourself and remove `ntp` from the stack file.
  - fails: "{{ found.is_node and preflight_changed_identity | length > 0 }}"
    message: >-
      It joined with {{ preflight_changed_identity | to_json }}, which cannot change on a running cluster.
      Put that back in the stack file.
  - fails: "{{ found.is_node and found.authority != preflight_control.authority and not preflight_control.restore_is_due }}"
    message: >-
      It belongs to a cluster that {{ control_host }} does not hold. If the control hosts were lost, set `restore` under
      `etcd`. If that cluster can do without this host, run `kubeadm reset` there.
  - fails: "{{ found.is_node and preflight_minors[1] - preflight_minors[0] not in [0, 1] }}"
    message: It runs Kubernetes {{ found.settled.kubernetes }}, and can go only to the next version. Correct `kubernetes`.
  - fails: "{{ found.is_node and found.settled != settled and not host_is_idle | default(false) | bool }}"
    message: >-
      Going from {{ found.settled | to_json }} to {{ settled | to_json }} needs it idle. `pulumi up` waits for that;
      with Ansible alone, take the control hosts first and pass `--limit {{ inventory_hostname }} -e host_is_idle=true`.
  - fails: "{{ not found.is_node and preflight_control.is_node and preflight_control.settled.kubernetes != settled.kubernetes }}"
    message: The cluster runs Kubernetes {{ preflight_control.settled.kubernetes }}. Upgrade its control hosts first.
  - fails: "{{ is_control and cluster.endpoint is not none and not found.interface }}"
    message: No interface of it has the address {{ ansible_host }}, and so none can take the floating address.
  - fails: "{{ preflight_is_restoring and control_addresses | reject('in', ansible_play_hosts_all) | list | length > 0 }}"
    message: A restore needs every control host. Mend or remove those that are away.
  - fails: >-
      {{ preflight_is_restoring and not ansible_play_hosts_all | map('extract', hostvars, ['found', 'has_snapshot']) | select | list }}
    message: No control host has that snapshot in its `folder`. Correct `restore` under `etcd`, or copy the file there.
  - fails: "{{ gpus > 0 and not found.has_nvidia_driver and not nvidia.driver }}"
    message: It is declared with GPUs but has no NVIDIA driver. Set `driver` under its `nvidia`, or install one.
  - fails: "{{ npus > 0 and not found.has_ascend_driver and 'driver' not in ascend }}"
    message: It is declared with NPUs but has no Ascend driver. Set `driver` under `ascend`, or install one.
  - fails: "{{ npus > 0 and not found.has_ascend_runtime and 'runtime' not in ascend }}"
    message: It is declared with NPUs but has no Ascend Docker Runtime. Set `runtime` under `ascend`, or install one.
  - fails: "{{ nfs_exports | length > 0 and 'nfs-kernel-server' in found.packages.split() }}"
    message: It has an NFS server of its own. To use that, give the volume's `server` as the address {{ ansible_host }}.

preflight_problems: "{{ preflight_checks | selectattr('fails') | map(attribute='message') | list }}"
