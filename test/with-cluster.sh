#!/usr/bin/env bash
# Runs a command beside a new cluster of its own, with E2E_KUBECONFIG and E2E_REGISTRY set. cluster.sh says what that needs, and what may be set.
set -euo pipefail
cd "$(dirname "$0")/.."
# The cluster has no route out.
GOWORK=off go mod download
go list -deps -test -tags e2e,e2efull ./test/... >/dev/null

scratch=$(mktemp -d)
export CLUSTER_DIR=$scratch/cluster CLUSTER_TOOLS=${CLUSTER_TOOLS:-$HOME/.cache/slipway-ci/cluster}
trap 'test/cluster.sh down; rm -rf "$scratch"' EXIT
test/cluster.sh up >&2
# shellcheck disable=SC2016 # cluster.sh sets these for the command
test/cluster.sh exec sh -c 'E2E_KUBECONFIG=$KUBECONFIG E2E_REGISTRY=$REGISTRY exec "$@"' sh "$@"
