---
- name: Set NVIDIA's GPUs up
  ansible.builtin.include_tasks: gpus.yml
