---
# Certificates and etcd need clocks that agree, also where no public time server can be reached.
- name: Keep the clock with chrony
  trainyard_settings:
    name: chrony
    files:
      - path: /etc/chrony/conf.d/trainyard.conf
        content: "{{ lookup('template', 'chrony.conf.j2') }}"
    services: [chrony]
  when: found.time_service in ['', 'chrony']

- name: Set the servers of systemd-timesyncd
  ansible.builtin.include_tasks: timesyncd.yml
  when: cluster.ntp | length > 0 or 'timesyncd' in found.options
