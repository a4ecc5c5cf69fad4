apiVersion: slipway.dev/v1
kind: AttachedModel
metadata:
  name: sql
spec:
  service: qwen
  servedName: acme/sql
  model:
    uri: s3://YOUR-BUCKET/adapters/sql # adapter_config.json and adapter_model.safetensors, trained on the base model
