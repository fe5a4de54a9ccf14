# An example of runs: BERT-base and GPT-2 with LiBai, each on 2 nodes of 4 GPUs. It has never run on GPUs.
# First: trainyard data put corpus.txt data:corpus
# yaml-language-server: $schema=../.trainyard/shipped/stacks/schema.json
config:
  trainyard:cluster:
    kubeconfig: .trainyard/clusters/site/kubeconfig
  trainyard:runs:
    bert:
      job: libai
      params: {model: bert, size: full, text: /corpus/corpus.txt, steps: 100000}
      image: libai-cuda
      nodes: 2
      gpus: 4
      parallel: {data: 4, tensor: 2}
      volumes: {data: {path: /corpus, folder: corpus, read_only: true}}
      output: data
    gpt2:
      job: libai
      params: {model: gpt2, size: full, text: /corpus/corpus.txt, steps: 100000}
      image: libai-cuda
      nodes: 2
      gpus: 4
      parallel: {data: 2, tensor: 2, pipeline: 2}
      volumes: {data: {path: /corpus, folder: corpus, read_only: true}}
      output: data
      after: [bert]
