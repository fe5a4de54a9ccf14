---
- name: Run the declared firewall, or remove one
  ansible.builtin.include_tasks: firewall.yml
  when: cluster.firewall is not none or 'firewall' in found.options
