---
dependencies:
  - { role: nvidia, tags: [nvidia], when: gpus > 0 }
