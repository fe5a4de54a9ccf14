---
yarn_spark: /usr/local/lib/trainyard/spark
yarn_state: "{{ data_root or '/var/lib/trainyard' }}/yarn"
