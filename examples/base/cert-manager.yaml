parameters:
  crds: {enabled: true}
