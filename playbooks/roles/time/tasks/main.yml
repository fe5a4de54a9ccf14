---
# Certificates and etcd need clocks that agree, also where no public time server can be reached.
- name: Keep the clock with chrony
  trainyard_settings:
    name: chrony
    files:
      - path: /etc/chrony/conf.d/trainyard.conf
        content: "{{ lookup('template', 'chrony.conf.j2') }}"
    services: [chrony]
  when: cluster.ntp | length > 0 or not found.has_other_time_service
