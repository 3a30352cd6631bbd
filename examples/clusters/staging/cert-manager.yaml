extends: ../../base/cert-manager.yaml
version: "1.19"
