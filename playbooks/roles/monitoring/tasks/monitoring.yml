---
- name: Watch hosts, GPUs and runs
  when: cluster.monitoring is not none
  block:
    - name: Serve the host's metrics
      trainyard_settings:
        name: metrics
        files:
          - path: /usr/local/lib/trainyard/collect_metrics.py
            content: "{{ lookup('file', 'collect_metrics.py', rstrip=false) }}"
          - path: /etc/systemd/system/trainyard-collector.service
            content: "{{ lookup('template', 'collector.service.j2') }}"
          - path: /etc/systemd/system/trainyard-metrics.service
            content: "{{ lookup('template', 'metrics.service.j2') }}"
        services: [trainyard-collector, trainyard-metrics]
        optional: true

    - name: List the hosts for Prometheus
      ansible.builtin.import_tasks: allow_list.yml
      when: is_control

    - name: Run Prometheus
      trainyard_settings:
        name: prometheus
        files:
          - { path: /etc/trainyard/prometheus.yml, content: "{{ lookup('template', 'prometheus.yml.j2') }}" }
          - { path: /etc/trainyard/alerts.yml, content: "{{ lookup('file', 'alerts.yml', rstrip=false) }}" }
          - path: /etc/systemd/system/trainyard-prometheus.service
            content: "{{ lookup('template', 'prometheus.service.j2') }}"
        services: [trainyard-prometheus]
        optional: true
      when: is_control

- name: Stop monitoring that is no longer declared
  trainyard_settings:
    name: "{{ item }}"
    remove: true
  loop: "{{ ['metrics', 'prometheus'] | select('in', found.options) if cluster.monitoring is none else [] }}"
