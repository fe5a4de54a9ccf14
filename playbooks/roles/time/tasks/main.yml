---
# Certificates and etcd need clocks that agree, also where no public time server can be reached.
- name: Keep the clock with chrony
  ansible.builtin.template:
    src: chrony.conf.j2
    dest: /etc/chrony/conf.d/trainyard.conf
    mode: "0644"
  when: cluster.ntp | length > 0 or not found.has_other_time_service
  notify: Restart chrony
