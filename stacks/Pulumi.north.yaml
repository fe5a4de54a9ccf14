# Three labs train one language model, and this one coordinates: `trainyard federate -s north`.
config:
  trainyard:cluster:
    lab: true
  trainyard:hosts:
    north1: {roles: [control, worker]}
  trainyard:volumes:
    data: {kind: hostpath, hosts: [north1], path: /srv/data}
  trainyard:runs:
    together:
      federation:
        coordinate: {address: "north1:30443", sites: [north, south, east], rounds: 16, local_steps: 10, patience: 20m}
      output: data
    language: {job: federated_lm, params: {language: 0, steps_alone: 160}, processes: 2, output: data, federation: {join: {}}}
