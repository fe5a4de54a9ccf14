---
# Two servers share one store. Nodes hold only the password of the one that cannot write.
- name: Run the image registry
  trainyard_settings:
    name: registry
    files:
      - path: /etc/systemd/system/trainyard-registry@.service
        content: "{{ lookup('template', 'trainyard-registry@.service.j2') }}"
      - path: /etc/trainyard/registry-pull.yml
        content: "{{ lookup('template', 'registry.yml.j2', template_vars={'purpose': 'pull'}) }}"
      - path: /etc/trainyard/registry-push.yml
        content: "{{ lookup('template', 'registry.yml.j2', template_vars={'purpose': 'push'}) }}"
    services: [trainyard-registry@pull, trainyard-registry@push]
