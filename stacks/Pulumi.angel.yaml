# Angel's DeepFM on YARN, in a lab.
config:
  trainyard:cluster:
    lab: true
  trainyard:hosts:
    all: {yarn: {memory: 5Gi, cpu: 1}}
    node1: {roles: [control, worker, yarn]}
    node2: {roles: [worker, yarn]}
  trainyard:volumes:
    lake: {kind: hdfs, namenode: node1}
  trainyard:runs:
    clicks: {job: angel_deepfm, output: lake, wait: finished}
