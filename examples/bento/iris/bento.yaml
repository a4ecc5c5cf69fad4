service: service:Iris
name: iris
version: 7mdvt3brgw5c6asc
bentoml_version: 1.4.38
creation_time: '2026-01-15T09:05:00.000000+00:00'
labels: {}
models: []
entry_service: Iris
services:
- name: Iris
  service: ''
  models:
  - tag: iris:xq4kwz2rgs5c6asc
    module: ''
    creation_time: '2026-01-15T09:00:00.000000+00:00'
    alias: model
    registry: bentoml
  dependencies: []
  config:
    traffic:
      timeout: 10
envs:
- name: IRIS_DIGITS
  value: '3'
  stage: all
schema: {}
args: {}
spec: 2
image:
  base_image: python:3.11-slim
  python_version: '3.11'
  commands: []
  python_requirements: |
    bentoml==1.4.38
  post_commands: []
