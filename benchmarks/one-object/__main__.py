from pulumi_kubernetes.core.v1 import ConfigMap

ConfigMap("one", data={"key": "value"})
