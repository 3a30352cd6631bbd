apiVersion: batch/v1
kind: Job
metadata:
  generateName: schema-3-
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.com/shop:1.2.0
          args: [migrate, --to-schema, "3"]
