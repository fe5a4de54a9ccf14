---
dependencies:
  - { role: nvidia, tags: [nvidia], when: gpus > 0 }
  - { role: ascend, tags: [ascend], when: npus > 0 }
  - { role: rdma, tags: [rdma] }
