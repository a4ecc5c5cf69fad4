#!/usr/bin/env bash
# Installs the programs that the end-to-end tests run, if they are missing, and prints their directory. Needs micromamba.
set -euo pipefail
tools=$HOME/.cache/slipway-ci/tools
packages=(docker-compose seaweedfs huggingface_hub 'llama.cpp=*=cpu*' uv kubernetes-helm prometheus)
if [[ $(cat "$tools/complete" 2>/dev/null) != "${packages[*]}" ]]; then
  rm -rf "$tools"
  micromamba create -qy -p "$tools" -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/complete"
fi
echo "$tools/bin"
