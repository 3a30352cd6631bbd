# `rungs catalog longhorn` shows the source, the rules, and the check for faulted volumes.
catalog: longhorn
