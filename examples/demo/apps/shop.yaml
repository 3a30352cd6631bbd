version: 1.0.0
dependsOn: [search]
parameters:
  replicas: 2
