---
- name: Move the host to the API's address, and float that
  ansible.builtin.include_tasks: address.yml
  when: >-
    (is_control and cluster.endpoint is not none) or api_address_is_uncertified
    or (api_address_stale_servers + api_address_undeclared) | length > 0
