---
# In this order, so that the address works before anything is sent to it.
- name: Put the address in the API server's certificate
  ansible.builtin.import_tasks: certify.yml
  when: api_address_is_uncertified

- name: Float the address among the control hosts
  when: is_control and cluster.endpoint is not none
  block:
    - name: Run HAProxy
      trainyard_settings:
        name: haproxy
        files:
          - path: /etc/trainyard/haproxy.cfg
            content: "{{ lookup('template', 'haproxy.cfg.j2') }}"
          - path: /etc/systemd/system/trainyard-haproxy.service
            content: "{{ lookup('file', 'haproxy.service', rstrip=false) }}"
        services: [trainyard-haproxy]
        restart: false  # a reload keeps the connections
        command: [systemctl, reload, trainyard-haproxy]
        optional: true

    - name: Run keepalived
      trainyard_settings:
        name: keepalived
        files:
          - path: /etc/trainyard/keepalived.conf
            content: "{{ lookup('template', 'keepalived.conf.j2') }}"
          - path: /etc/systemd/system/trainyard-keepalived.service
            content: "{{ lookup('file', 'keepalived.service', rstrip=false) }}"
        services: [trainyard-keepalived]
        restart: false
        command: [systemctl, reload, trainyard-keepalived]
        optional: true

- name: Point the host's kubeconfigs at the address
  ansible.builtin.shell:
    cmd: >-
      {% if item.key == 'kubelet' %}install -D /dev/null /var/lib/trainyard/pending/kubelet &&{% endif %}
      sed --in-place 's,server: .*,server: {{ api_address_servers[item.key] }},' /etc/kubernetes/*{{ item.key }}.conf
  loop: "{{ api_address_stale_servers }}"
  changed_when: true

- name: Give up a floating address that is no longer declared
  trainyard_settings:
    name: "{{ item }}"
    remove: true
  loop: "{{ api_address_undeclared }}"
