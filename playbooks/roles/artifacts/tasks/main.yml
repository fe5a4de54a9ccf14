---
- name: Build the programs and images that hosts get
  trainyard_build:
    mirrors: "{{ cluster.mirrors }}"
  run_once: true
