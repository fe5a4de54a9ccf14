# An example: 24 hosts with InfiniBand behind a proxy, for three teams. It has never run on such hosts.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    ssh: {user: admin, key: ~/.ssh/id_ed25519}
    endpoint: 192.0.2.10
    proxy: {url: "http://proxy.example.org:3128", no_proxy: [.example.org]}
    firewall: {admins: [198.51.100.0/24]}
    monitoring: true
  trainyard:hosts:
    head[1:3]: {address: 192.0.2.11, roles: [control]}
    gpu[01:24]:
      address: 192.0.2.21
      gpus: 8
      nvidia: {driver: "535"}
      rdma: {addresses: {ib0: 203.0.113.21/24}}
      data_root: /srv/cluster
  trainyard:volumes:
    data: {kind: moosefs, master: head1, chunkservers: ["gpu[01:24]"], path: /srv/data}
  trainyard:teams:
    language: {gpus: 96, volumes: [data], host_network: true}
    vision: {gpus: 64, volumes: [data], host_network: true}
    students: {gpus: 16, borrow: 32, priorities: [low, normal], host_network: true}
  trainyard:runs:
    smoke: {job: pytorch_ddp, image: pytorch-cuda, nodes: 24, gpus: 8, output: data, wait: finished}
