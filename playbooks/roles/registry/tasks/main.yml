---
# Two servers share one store. Nodes hold only the password of the one that cannot write.
- name: Run the image registry
  trainyard_settings:
    name: registry
    files:
      - path: /etc/systemd/system/trainyard-registry@.service
        content: "{{ lookup('template', 'trainyard-registry@.service.j2') }}"
      - path: /usr/local/lib/trainyard/certify-registry
        content: "{{ lookup('file', 'certify', rstrip=false) }}"
      - path: /etc/trainyard/registry.ext
        content: "subjectAltName = {{ [ansible_host, api_address, '127.0.0.1'] | unique | map('regex_replace', '^', 'IP:') | join(',') }}\n"
      - path: /etc/trainyard/registry-pull.yml
        content: "{{ lookup('template', 'registry.yml.j2', template_vars={'purpose': 'pull'}) }}"
      - path: /etc/trainyard/registry-push.yml
        content: "{{ lookup('template', 'registry.yml.j2', template_vars={'purpose': 'push'}) }}"
    services: [trainyard-registry@pull, trainyard-registry@push]
