# An example of a stack that holds only runs, on a cluster that another stack built.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    kubeconfig: .trainyard/clusters/site/kubeconfig
  trainyard:runs:
    slow: {job: pytorch_ddp, params: {learning_rate: 0.01}, output: data}
    fast: {job: pytorch_ddp, params: {learning_rate: 0.3}, output: data, retries: 2, deadline: 1h}
