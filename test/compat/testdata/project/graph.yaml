apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: graph}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: "http://127.0.0.1:7483/packed.tar", unpack: true}]
  components:
  - {name: front}
  - {name: back, replicas: 0, env: [{name: ROLE, value: back}]}
