apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: unfinished}
spec:
  build: {context: ./server, base: scratch}
  command: [python3, -S, /app/server.py]
  models:
  - {name: stored, uri: "http://127.0.0.1:7483/two/weights.txt"}
  - {name: fresh, uri: "http://127.0.0.1:7483/three/weights.txt"}
