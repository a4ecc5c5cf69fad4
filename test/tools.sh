#!/usr/bin/env bash
# Installs the programs that the end-to-end tests run, if they are missing, and prints their directory. Needs micromamba and Debian.
set -euo pipefail
tools=$HOME/.cache/slipway-ci/tools
packages=(docker-compose seaweedfs huggingface_hub 'llama.cpp=*=cpu*' uv kubernetes-helm prometheus)
if [[ $(cat "$tools/complete" 2>/dev/null) != "${packages[*]}" ]]; then
  rm -rf "$tools"
  micromamba create -qy -p "$tools" -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/complete"
fi
# conda-forge's Prometheus comes without it.
if [[ ! -x $tools/bin/promtool ]]; then
  apt-get update -qq >&2
  (cd "$(mktemp -d)" && apt-get -qq -o APT::Sandbox::User=root download prometheus >&2 &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -xC "$tools/bin" --strip-components=3 ./usr/bin/promtool && rm -r "$PWD")
fi
echo "$tools/bin"
