# `rungs catalog cert-manager` shows the source and the rules.
catalog: cert-manager
# A package's own keys are merged over the entry's.
upgrade: {soak: 5m}
