---
dependencies:
  - role: yarn_share
