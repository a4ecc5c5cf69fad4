apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris, labels: {team: flowers}}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: "http://127.0.0.1:7483/one/weights.txt"}]
  env: [{name: LEVEL, value: info}]
  route: {host: iris.example.com}
  resources: {limits: {memory: 1Gi}}
---
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: canary}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: "http://127.0.0.1:7483/one/weights.txt"}]
  rollout: {canary: {percent: 50}, smoke: {path: /}}
---
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: stopped, namespace: team-a}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: ./model}]
---
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: gone}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  replicas: 0
---
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: baked}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: ./model, delivery: bake}, {name: apart, uri: "http://127.0.0.1:7483/one/weights.txt", delivery: image}]
  deploy: false
---
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: host}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  multiModel: {protocol: v2, memory: 64Mi}
---
apiVersion: slipway.dev/v1
kind: AttachedModel
metadata: {name: seated}
spec:
  service: host
  model: {uri: ./model}
  memory: 48Mi
---
apiVersion: slipway.dev/v1
kind: SizingRequest
metadata: {name: sized}
spec:
  model: {uri: ./llm}
  targets: {interTokenLatency: 1s}
  load: {inputTokens: 100, outputTokens: 10}
  gpu: {type: H100}
  service:
    build: {context: ./server, base: scratch}
    command: [python3, -S, /app/server.py]
