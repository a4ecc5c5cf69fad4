apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris, labels: {team: flowers}}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: "http://127.0.0.1:7483/two/weights.txt", digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}]
