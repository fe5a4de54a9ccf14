---
# The last three are what an interrupted join leaves behind.
node_tolerated:
  - SystemVerification
  - FileAvailable--etc-kubernetes-pki-ca.crt
  - FileAvailable--etc-kubernetes-bootstrap-kubelet.conf
  - Port-10250

node_authorities:
  - admin.conf
  - pki/ca.crt
  - pki/ca.key
  - pki/sa.key
  - pki/sa.pub
  - pki/front-proxy-ca.crt
  - pki/front-proxy-ca.key
  - pki/etcd/ca.crt
  - pki/etcd/ca.key
