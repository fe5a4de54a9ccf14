---
dependencies:
  - { role: proxy, tags: [proxy] }
