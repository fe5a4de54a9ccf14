---
- name: Issue the API server's certificate anew
  ansible.builtin.command:
    argv:
      - sh
      - -c
      - "{{ lookup('file', 'certify') }}"
      - certify
      - --apiserver-advertise-address={{ ansible_host }}
      - --apiserver-cert-extra-sans={{ (api_address_names + [inventory_hostname]) | join(',') }}
      - --service-cidr={{ cluster.service_subnet }}
      - --kubernetes-version=v{{ versions.kubernetes }}
    expand_argument_vars: false
  changed_when: true
