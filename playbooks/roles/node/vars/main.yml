---
# The last three are what an interrupted join leaves behind.
node_tolerated:
  - SystemVerification
  - FileAvailable--etc-kubernetes-pki-ca.crt
  - FileAvailable--etc-kubernetes-bootstrap-kubelet.conf
  - Port-10250

node_labels:
  nvidia.com/gpu.present: "{{ (gpus > 0) | to_json }}"
  trainyard.internal/simulated-gpus: "{{ (gpus > 0 and found.gpus_are_simulated) | to_json }}"
node_control_taint: node-role.kubernetes.io/control-plane
