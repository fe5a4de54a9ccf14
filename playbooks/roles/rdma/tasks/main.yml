---
- name: Offer the declared fabric, or stop offering one
  ansible.builtin.include_tasks: fabric.yml
  when: rdma is not none or 'rdma' in found.options
