apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: imported}
spec:
  predictor:
    triton: {storageUri: "s3://models/iris"}
