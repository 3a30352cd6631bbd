# `rungs catalog knative-serving` shows the source and the rules.
catalog: knative-serving
