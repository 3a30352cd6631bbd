apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search, version: 2.5.0}
    spec:
      containers:
        - name: search
          image: example.com/search:2.5.0
