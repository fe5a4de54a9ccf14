---
- name: Save the registry's login, with which `pulumi up` pushes the images
  trainyard_access:
    registry:
      url: https://{{ api_address }}:{{ ports.push }}
      ca: "{{ secrets_of_cluster.certificate }}"
      user: push
      password: "{{ secrets_of_cluster.passwords['registry-push'] }}"
  when: inventory_hostname == control_host
  no_log: true

- name: Pull them in the background
  trainyard_command:
    argv: >-
      {{ ['systemd-run', '--collect', '--nice=19', 'sh', '-c', lookup('file', 'pull'), found.containerd.settings]
         + early_images[inventory_hostname] }}
  when: early_images[inventory_hostname] | length > 0
  failed_when: false
