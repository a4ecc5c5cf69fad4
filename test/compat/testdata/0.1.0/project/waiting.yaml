apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: outside}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, external: run-1}]
---
apiVersion: slipway.dev/v1
kind: AttachedModel
metadata: {name: applicant}
spec:
  service: host
  model: {uri: "http://127.0.0.1:7483/two/weights.txt"}
  memory: 48Mi
