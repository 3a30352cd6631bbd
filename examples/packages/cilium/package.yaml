# `rungs catalog cilium` shows the source and the rules.
catalog: cilium
