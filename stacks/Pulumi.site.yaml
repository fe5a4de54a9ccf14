# An example for real hosts. Copy it, and put in your own addresses.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    ssh: {user: admin, key: ~/.ssh/id_ed25519}
    # On a closed site:
    # mirrors: {apt: http://apt.example.org/debian, apt_security: http://apt.example.org/debian-security}
  trainyard:hosts:
    head: {address: 192.0.2.11, roles: [control]}
    gpu1: {address: 192.0.2.21, gpus: 8}
    gpu2: {address: 192.0.2.22, gpus: 8}
  trainyard:volumes:
    data: {kind: moosefs, master: head, chunkservers: [gpu1, gpu2], path: /srv/data}
  trainyard:runs:
    smoke: {job: pytorch_ddp, nodes: 2, spread: true, output: data, wait: finished}
