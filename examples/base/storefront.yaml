namespace: shop
parameters:
  databasePassword: {secretRef: {name: database, key: password}}
