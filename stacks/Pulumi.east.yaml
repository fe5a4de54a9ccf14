# A site of north's federation that lets out only one of its metrics.
config:
  trainyard:cluster:
    lab: true
  trainyard:hosts:
    east1: {roles: [control, worker]}
  trainyard:volumes:
    data: {kind: hostpath, hosts: [east1], path: /srv/data}
  trainyard:runs:
    language: {job: federated_lm, params: {language: 2, steps_alone: 160}, output: data, federation: {join: {metrics: [loss]}}}
