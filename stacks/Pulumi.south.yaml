# A site of north's federation, on MindSpore.
config:
  trainyard:cluster:
    lab: true
  trainyard:hosts:
    south1: {roles: [control, worker]}
  trainyard:volumes:
    data: {kind: hostpath, hosts: [south1], path: /srv/data}
  trainyard:runs:
    language: {job: federated_lm, params: {framework: mindspore, language: 1, steps_alone: 160}, output: data, federation: {join: {}}}
