---
dependencies:
  - { role: data_root, tags: [data_root], when: data_root is not none }
  - { role: firewall, tags: [firewall] }
