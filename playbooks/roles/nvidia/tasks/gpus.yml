---
- name: Keep unattended upgrades away from the driver, and give the container toolkit settings of its own
  trainyard_settings:
    name: nvidia-guard
    files:
      - path: /etc/apt/apt.conf.d/90trainyard-nvidia
        content: "{{ lookup('file', 'unattended.conf', rstrip=false) }}"
      - path: /etc/modprobe.d/trainyard-nouveau.conf
        content: "# Written by trainyard.\nblacklist nouveau\noptions nouveau modeset=0\n"
      - path: /usr/local/lib/trainyard/gpu_report.py
        content: "{{ nvidia_report_script }}"
      - path: /etc/trainyard/nvidia-toolkit.toml
        content: "# Written by trainyard.\n[nvidia-ctk]\npath = \"{{ nvidia_toolkit_folder }}/nvidia-ctk\"\n"
      - { path: /usr/local/lib/trainyard/nvidia-runtime, content: "{{ lookup('template', 'runtime.j2') }}", executable: true }

- name: Install the driver
  ansible.builtin.include_tasks: driver.yml
  when: nvidia.driver is not none

- name: Install the container toolkit
  ansible.builtin.include_tasks: toolkit.yml
  when: not found.has_nvidia_toolkit or found.archives.nvidia_toolkit | default('') != archives.nvidia_toolkit.key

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
