---
- name: Keep unattended upgrades away from the driver and its kernel
  trainyard_settings:
    name: nvidia-guard
    files:
      - path: /etc/apt/apt.conf.d/90trainyard-nvidia
        content: "{{ lookup('file', 'unattended.conf', rstrip=false) }}"
      - path: /etc/modprobe.d/trainyard-nouveau.conf
        content: "# Written by trainyard.\nblacklist nouveau\noptions nouveau modeset=0\n"
      - path: /usr/local/lib/trainyard/gpu_report.py
        content: "{{ nvidia_report_script }}"

- name: Install the driver
  ansible.builtin.include_tasks: driver.yml
  when: nvidia.driver is not none

- name: Install the container toolkit
  ansible.builtin.import_tasks: toolkit.yml

- name: Make the GPUs ready for pods, now and at every boot
  trainyard_settings:
    name: nvidia
    files:
      - path: /usr/local/lib/trainyard/prepare-gpus
        content: "{{ lookup('file', 'prepare-gpus', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-gpus.service
        content: "{{ lookup('template', 'gpus.service.j2') }}"
    services: [trainyard-gpus]

- name: Prove that the GPUs work
  ansible.builtin.import_tasks: prove.yml

- name: Label the node with its driver and the generation of its GPUs
  trainyard_settings:
    name: nvidia-labels
    files:
      - path: /usr/local/lib/trainyard/label_node.py
        content: "{{ lookup('file', 'label_node.py', rstrip=false) }}"
      - path: /etc/systemd/system/trainyard-gpu-labels.service
        content: "{{ lookup('template', 'labels.service.j2') }}"
    services: [trainyard-gpu-labels]
