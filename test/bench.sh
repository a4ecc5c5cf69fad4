#!/usr/bin/env bash
# Runs the benchmarks of test/bench whose names match $1, each with the cluster that it needs, and prints their table.
set -euo pipefail
cd "$(dirname "$0")/.."
chosen=${1:-.} failed=0 scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BENCH_TABLE=$scratch/table CLUSTER_ETCD=$scratch
: >"$BENCH_TABLE"
# On an etcd as old as conda-forge's, the API server answers no list from its cache, as it does in any cluster of its age.
go build -o "$scratch/etcd" go.etcd.io/etcd/server/v3

# measure NAME [WRAPPER...]: one that fails costs the others nothing.
measure() {
  [[ $1 =~ $chosen ]] || return 0
  "${@:2}" go test -tags e2e -timeout 1h -run '^$' -benchtime 1x ./test/bench -bench "$1" >&2 || failed=1
}
measure Apply test/with-cluster.sh
measure Thousand env CLUSTER_NODE=0 test/with-cluster.sh
measure Record
measure Seeders
measure Takeover

if [[ ! -s $BENCH_TABLE ]]; then
  echo "nothing was measured; BENCH must match Apply, Thousand, Record, Seeders or Takeover" >&2
  exit 1
fi
printf '| %-52s | %-17s | %-37s | %-17s | %-12s |\n' Work Figure Beside Target Result --- --- --- --- ---
cat "$BENCH_TABLE"
exit "$failed"
