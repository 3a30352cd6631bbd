apiVersion: batch/v1
kind: Job
metadata:
  generateName: schema-2-
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.com/shop:1.1.0
          args: [migrate, --to-schema, "2"]
