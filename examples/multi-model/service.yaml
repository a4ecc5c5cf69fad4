apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: flowers
spec:
  build:
    context: ../iris/build # `make example` compiles the server into it
    base: scratch
  command: [/app/server]
  readyPath: /v2/health/ready
  replicas: 2
  multiModel:
    protocol: v2
    memory: 64Mi
