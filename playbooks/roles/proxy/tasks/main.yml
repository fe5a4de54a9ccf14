---
- name: Use the declared proxy, or stop using one
  ansible.builtin.include_tasks: proxy.yml
  when: proxy is not none or found.options | select('match', 'proxy') | list | length > 0
