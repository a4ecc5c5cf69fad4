#!/usr/bin/env bash
# Installs the build engines for `make e2e-full`, if they are missing, and prints their directory.
# Needs Go and Debian. From nothing it takes about 10 minutes on 2 cores.
#
#   E2E_BUILDERS  where they go (default ~/.cache/slipway-ci/builders)
#
# Never run kaniko-executor outside a container: it overwrites the root file system.
set -euo pipefail
DIR=$(realpath -m "${E2E_BUILDERS:-$HOME/.cache/slipway-ci/builders}")
export CGO_ENABLED=0 GOWORK=off
mkdir -p "$DIR"
scratch=$(mktemp -d "$DIR/.partial-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# build NAME MODULE PACKAGE. `go install` refuses these modules for their replace lines.
build() {
  [[ ! -x $DIR/$1 ]] || return 0
  echo "building $1 from $2" >&2
  local source
  source=$(cd / && go mod download -json "$2" | awk -F'"' '$2 == "Dir" {print $4}')
  (cd "${source:?cannot download $2}" && go build -mod=mod -o "$scratch/$1" "$3")
  mv "$scratch/$1" "$DIR/$1"
}

build buildkitd github.com/moby/buildkit@v0.35.1 ./cmd/buildkitd
build buildctl github.com/moby/buildkit@v0.35.1 ./cmd/buildctl
build dockerfile-frontend github.com/moby/buildkit@v0.35.1 ./frontend/dockerfile/cmd/dockerfile-frontend
GOTOOLCHAIN=go1.27.3 build kaniko-executor github.com/osscontainertools/kaniko@v1.29.0 ./cmd/executor

# Unpacked, not installed: two of them would be setuid on the host.
if [[ ! -x $DIR/rootlesskit ]]; then
  apt-get update -qq >&2
  (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download rootlesskit uidmap >&2 &&
    for deb in *.deb; do dpkg -x "$deb" .; done)
  install -m 755 "$scratch"/usr/bin/{newuidmap,newgidmap,rootlesskit} "$DIR"
fi
echo "$DIR"
