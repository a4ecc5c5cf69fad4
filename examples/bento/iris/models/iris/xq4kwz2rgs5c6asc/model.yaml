name: iris
version: xq4kwz2rgs5c6asc
module: ''
labels: {}
options: {}
metadata: {}
context:
  framework_name: ''
  framework_versions: {}
  bentoml_version: 1.4.38
  python_version: 3.11.7
signatures: {}
api_version: v1
creation_time: '2026-01-15T09:00:00.000000+00:00'
