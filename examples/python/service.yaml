apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: iris-python
spec:
  build:
    context: ./server
    python: {} # installs requirements.txt
  command: [python, server.py]
  readyPath: /ready
  models:
    - name: weights
      uri: ../iris/model
