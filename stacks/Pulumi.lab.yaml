# The lab: two hosts on this machine, with simulated GPUs. `scripts/demo` brings it up.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    lab: true
  trainyard:hosts:
    node1: {roles: [control, worker], gpus: 2}
    node2: {gpus: 2}
  trainyard:volumes:
    data: {kind: moosefs, master: node1, chunkservers: [node1, node2]}
  trainyard:runs:
    digits: {job: pytorch_ddp, nodes: 2, spread: true, output: data, wait: finished}
