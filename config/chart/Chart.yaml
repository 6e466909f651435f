apiVersion: v2
name: localvolume
description: Node-local storage for Kubernetes that never leaks a volume silently and never destroys one by accident
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.32.0-0'
keywords: [storage, lvm, local]
dependencies:
  - { name: pool-crd, version: 0.0.0, condition: crds.install }
