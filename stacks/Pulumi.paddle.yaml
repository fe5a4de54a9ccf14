# An example: PaddlePaddle with 2 parameter servers and 6 trainers, on MooseFS. It has run only at the lab's size.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:hosts:
    head: {address: 192.0.2.11, roles: [control]}
    cpu[1:8]: {address: 192.0.2.21}
  trainyard:volumes:
    data: {kind: moosefs, master: head, chunkservers: ["cpu[1:8]"], path: /srv/data}
  trainyard:runs:
    clicks:
      job: paddle_servers
      params: {volume: data, servers: 2, files: 96, epochs: 10, local_copy: true}
      steps: {train: {nodes: 6, spread: true, cpu: 16, memory: 32Gi, retries: 2}}
      output: data
