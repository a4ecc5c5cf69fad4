#!/usr/bin/env bash
# Installs what is missing, starts a cluster of its own with containerd 2, and runs the tests tagged e2e or e2efull.
# The arguments are those of `go test`. Needs Go, root, Debian, cgroup v1, micromamba and python3.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 AWS_EC2_METADATA_DISABLED=true
E2E_BUILDERS=$(test/builders.sh)
tools=$(test/tools.sh)
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends chromium
fi
export E2E_BUILDERS
PATH=$PATH:$tools CLUSTER_CONTAINERD=2 test/with-cluster.sh go test -count=1 -tags e2e,e2efull -timeout 60m -p 1 "$@"
