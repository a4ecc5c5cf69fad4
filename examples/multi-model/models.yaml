apiVersion: slipway.dev/v1
kind: AttachedModel
metadata:
  name: latin
spec:
  service: flowers
  model:
    uri: ../iris/model
  memory: 16Mi
---
apiVersion: slipway.dev/v1
kind: AttachedModel
metadata:
  name: french
spec:
  service: flowers
  model:
    uri: ./models/french
  memory: 16Mi
---
apiVersion: slipway.dev/v1
kind: AttachedModel
metadata:
  name: german
spec:
  service: flowers
  model:
    uri: ./models/german
  memory: 16Mi
