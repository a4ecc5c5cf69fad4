apiVersion: v2
name: slipway
description: Turns "serve this code with these models" into a running, routed service
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/slipway-ml/slipway
