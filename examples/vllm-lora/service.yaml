apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: qwen
spec:
  image: vllm/vllm-openai:latest
  # Slipway adds --enable-lora.
  args: ["--model", "$(MODEL_DIR)", "--served-model-name", "qwen", "--max-loras", "4", "--max-cpu-loras", "32", "--max-lora-rank", "64"]
  port: 8000
  readyPath: /health
  resources:
    limits:
      nvidia.com/gpu: 1
  models:
    - name: base
      uri: hf://Qwen/Qwen3-0.6B
  multiModel:
    protocol: vllm-lora
