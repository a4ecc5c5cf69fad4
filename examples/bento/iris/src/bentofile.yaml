service: service:Iris
include: [service.py]
envs:
  - {name: IRIS_DIGITS, value: "3"}
