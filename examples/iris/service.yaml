apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: iris
spec:
  build:
    context: ./build # `make example` compiles the server into it
    base: scratch
  command: [/app/server]
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models:
    - name: weights
      uri: ./model
