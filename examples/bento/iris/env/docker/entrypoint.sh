#!/usr/bin/env bash
# With no arguments, or only flags, this serves the Bento. Any other command runs as it is given.
set -eu

if [ -n "${PORT:-}" ]; then
  export BENTOML_PORT="$PORT"
fi

case "${1:--}" in
  -*) exec bentoml serve "$@" "$BENTO_PATH" ;;
  serve | serve-http | serve-grpc | start-http-server | start-grpc-server | start-runner-server) exec bentoml "$@" "$BENTO_PATH" ;;
  *) exec "$@" ;;
esac
