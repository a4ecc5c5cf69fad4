#!/usr/bin/env bash
# usage: fuzz.sh TIME [REGEXP]. Runs each fuzz target whose PACKAGE/NAME matches, one at a time, and fails if any did.
set -euo pipefail
cd "$(dirname "$0")/.."
targets=$(grep -rEo --include='*_test.go' '^func Fuzz\w*' . | sed -E 's,/[^/]*:func ,/,' | sort | grep -E "${2:-.}") ||
  { echo "no fuzz target matches ${2:-.}" >&2; exit 2; }
failed=()
for target in $targets; do
  echo "== $target"
  # By default, shrinking one new input may take a minute, in which nothing else is tried.
  go test -run '^$' -fuzz "^${target##*/}\$" -fuzztime "$1" -fuzzminimizetime 20x -parallel "${FUZZ_WORKERS:-$(getconf _NPROCESSORS_ONLN)}" "${target%/*}" ||
    failed+=("$target")
done
if ((${#failed[@]})); then
  printf 'failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
