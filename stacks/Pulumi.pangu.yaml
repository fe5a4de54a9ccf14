# An example of runs: MindSpore from raw text to an uploaded checkpoint. It has never run on GPUs or on Ascend.
# First: trainyard data put corpus.txt data:corpus
# The steps `upload` take their credentials as secrets in `env`.
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    kubeconfig: .trainyard/clusters/site/kubeconfig
  trainyard:runs:
    on-gpus:
      job: pangu
      params:
        sample: {source: /corpus/corpus.txt}
        convert: {length: 1024}
        train: {layers: 24, hidden: 1024, heads: 16, steps: 100000, save_every: 1000}
        upload: {url: "s3://models/on-gpus.zip", endpoint: "https://s3.example.org"}
      steps:
        sample: {volumes: {data: {path: /corpus, folder: corpus, read_only: true}}}
        train: {image: mindspore-cuda, nodes: 2, gpus: 8, parallel: {data: 4, tensor: 4}, retries: 3}
      output: data
    on-ascend:
      job: pangu
      params:
        sample: {source: /corpus/corpus.txt}
        convert: {length: 1024}
        train: {layers: 24, hidden: 1024, heads: 16, steps: 100000, save_every: 1000}
        upload: {url: "s3://models/on-ascend.zip", endpoint: "https://s3.example.org"}
      steps:
        sample: {volumes: {data: {path: /corpus, folder: corpus, read_only: true}}}
        train: {image: "registry.example.org/mindspore-cann:2.9", nodes: 2, npus: 8, parallel: {data: 4, tensor: 4}, retries: 3}
      output: data
