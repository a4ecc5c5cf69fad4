apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: iris-bento
spec:
  build:
    context: ./iris # without this line, the Bento comes from Yatai
    bento: iris:latest
