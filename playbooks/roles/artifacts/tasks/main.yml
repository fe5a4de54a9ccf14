---
- name: Build the programs and images that hosts get
  trainyard_build:
  run_once: true
