#!/usr/bin/env bash
# Checks what `make dist` wrote, as someone who has only the release would use it. helm must be on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0
repo=$PWD dist=$PWD/dist here=$(go env GOOS)_$(go env GOARCH)
version=$(awk '$1 == "appVersion:" {print $2}' deploy/chart/Chart.yaml)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# No `slipway dev` of the user's own may answer.
export SLIPWAY_DIR=$scratch/none
unset SLIPWAY_SERVER SLIPWAY_TOKEN

fail() { echo "dist.sh: $*" >&2; exit 1; }
unpack() { mkdir "$scratch/$2" && tar -xf "$1" -C "$scratch/$2"; }
built_for() { go version -m "$1" | awk -F= '/\tGOOS=/ {os = $2} /\tGOARCH=/ {arch = $2} /\tCGO_ENABLED=0/ {static = 1} END {if (static) print os "_" arch}'; }

go build -o "$scratch/" ./examples/iris/demo ./test/distimage
mkdir "$scratch/examples"
cp -R examples/iris "$scratch/examples/"
go build -o "$scratch/examples/iris/build/server" ./examples/iris/server
cd "$scratch"

echo "== checksums"
(cd "$dist" && sha256sum --strict -c SHA256SUMS && diff <(cut -c67- SHA256SUMS | sort) <(printf '%s\n' * | grep -vx SHA256SUMS | sort))

echo "== binaries and images"
for name in slipway slipway-nats slipway-etcd; do unpack "$dist/${name}_${version}_oci.tar" "$name"; done
for archive in "$dist/slipway_${version}"_*.tar.gz; do
  platform=$(basename "${archive#"$dist/slipway_${version}_"}" .tar.gz)
  unpack "$archive" "$platform"
  cmp "$platform/LICENSE" "$repo/LICENSE"
  [[ $(built_for "$platform/slipway") == "$platform" ]] || fail "$archive holds no static binary for $platform"
  if [[ $platform == linux_* ]]; then
    for name in slipway slipway-nats slipway-etcd; do
      ./distimage "$name" "$version" "${platform#linux_}" >"$platform/$name.pulled"
      chmod +x "$platform/$name.pulled"
      [[ $(built_for "$platform/$name.pulled") == "$platform" ]] || fail "the image $name holds no static binary for $platform"
    done
    cmp "$platform/slipway.pulled" "$platform/slipway"
  fi
  echo "$platform: OK"
done
said=$("$here/slipway" version)
[[ $said == "slipway $version" ]] || fail "the chart is $version, and the binary says: $said"
if [[ $here == linux_* ]]; then
  "$here/slipway-nats.pulled" --version
  "$here/slipway-etcd.pulled" --version
fi

echo "== chart"
chart=$dist/slipway-$version.tgz
helm lint --strict "$chart" --set registry=registry.example.com
helm template slipway "$chart" --kube-version 1.30.0 --set registry=registry.example.com >rendered.yaml
for name in slipway slipway-nats slipway-etcd; do
  grep -qF "registry.example.com/$name:$version" rendered.yaml || fail "the chart does not run $name:$version"
done

echo "== the example, with the released binary"
./demo "$scratch/$here/slipway"

echo "== the example, with the binary from go install"
# Not a clone: at another path every package of the module would be compiled again.
(cd "$repo" && GOWORK=off GOBIN=$scratch/installed go install ./cmd/slipway)
installed/slipway version
./demo "$scratch/installed/slipway"
