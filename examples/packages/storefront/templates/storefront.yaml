apiVersion: v1
kind: Secret
metadata:
  name: ${{ app.name }}
stringData:
  DATABASE_URL: postgres://storefront:${{ params.databasePassword }}@database/storefront
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${{ app.name }}
  labels:
    app.kubernetes.io/version: ${{ version }}
spec:
  replicas: ${{ params.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: ${{ app.name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ${{ app.name }}
    spec:
      containers:
        - name: web
          image: registry.example.com/storefront:${{ version }}
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - secretRef:
                name: ${{ app.name }}
          env:
            - name: PUBLIC_URL
              value: https://${{ params.host }}
            - name: CURRENCY
              value: ${{ params.currency }}
---
apiVersion: v1
kind: Service
metadata:
  name: ${{ app.name }}
spec:
  selector:
    app.kubernetes.io/name: ${{ app.name }}
  ports:
    - {name: http, port: 80, targetPort: http}
