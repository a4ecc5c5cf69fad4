#!/usr/bin/env bash
# Runs the benchmarks of test/bench, each with the cluster that it needs, and prints their table.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BENCH_TABLE=$scratch/table CLUSTER_ETCD=$scratch
: >"$BENCH_TABLE"
# On an etcd as old as conda-forge's, the API server answers no list from its cache, as it does in any cluster of its age.
go build -o "$scratch/etcd" go.etcd.io/etcd/server/v3
bench=(go test -tags e2e -timeout 1h -run '^$' -benchtime 1x ./test/bench -bench)

test/with-cluster.sh "${bench[@]}" Apply >&2
CLUSTER_NODE=0 test/with-cluster.sh "${bench[@]}" Thousand >&2
"${bench[@]}" 'Record|Seeders|Takeover' >&2

printf '| %-52s | %-17s | %-37s | %-17s | %-12s |\n' Work Figure Beside Target Result --- --- --- --- ---
cat "$BENCH_TABLE"
