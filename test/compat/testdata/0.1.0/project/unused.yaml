apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: unused}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models: [{name: weights, uri: ./llm, include: [config.json]}]
