---
preflight_other_runtimes: "{{ found.packages | intersect(['containerd', 'containerd.io', 'docker.io', 'docker-ce', 'cri-o']) }}"
preflight_changed_identity: "{{ found.identity | dict2items | reject('in', identity | dict2items) | items2dict }}"

preflight_checks:
  - fails: "{{ [found.system.id, found.system.version_id, found.architecture] != ['debian', '12', 'x86_64'] }}"
    message: >-
      It runs {{ found.system.id }} {{ found.system.version_id }} on {{ found.architecture }}.
      This release supports Debian 12 on x86_64.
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
  - fails: "{{ preflight_other_runtimes | length > 0 }}"
    message: >-
      It has {{ preflight_other_runtimes | join(' and ') }} installed, which trainyard's containerd would displace.
      Remove that first.
  - fails: "{{ found.is_node and preflight_changed_identity | length > 0 }}"
    message: >-
      It joined with {{ preflight_changed_identity | to_json }}, which cannot change on a running cluster.
      Put that back in the stack file.
  - fails: "{{ gpus > 0 and not found.has_nvidia_driver }}"
    message: It is declared with GPUs but has no NVIDIA driver. This release installs none, so install one first.
  - fails: "{{ gpus > 0 and not found.nvidia_runtime and not found.gpus_are_simulated }}"
    message: It is declared with GPUs but has no nvidia-container-runtime. Install NVIDIA's container toolkit first.

preflight_problems: "{{ preflight_checks | selectattr('fails') | map(attribute='message') | list }}"
