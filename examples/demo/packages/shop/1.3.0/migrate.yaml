apiVersion: batch/v1
kind: Job
metadata:
  generateName: schema-4-
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.com/shop:1.3.0
          args: [migrate, --to-schema, "4"]
