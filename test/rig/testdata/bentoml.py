"""Stands in for BentoML: `bentoml serve`, and the little of its API that the tests' services use.

It looks for models only where BentoML does, and fails where BentoML would write to their store.
"""

import argparse
import importlib
import json
import os
import re
import signal
import sys
import types
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def service(cls=None, **_config):
    return cls or service


def api(method):
    method.is_api = True
    return method


class BentoModel:
    def __init__(self, tag):
        self.name, _, self.version = tag.partition(":")

    def path_of(self, file):
        store = Path(os.environ["BENTO_PATH"], "models")
        if not any(store.glob("*/*/model.yaml")):
            store = Path(os.environ["BENTOML_HOME"], "models")
        version = self.version
        if version in ("", "latest"):
            version = (store / self.name / "latest").read_text()
        (store / self.name / version / "model.yaml").stat()
        return str(store / self.name / version / file)


class HuggingFaceModel:
    def __init__(self, model_id):
        self.folder = "models--" + model_id.lower().replace("/", "--")

    def __get__(self, instance, owner):
        return str(Path(os.environ["BENTOML_HF_CACHE_DIR"], self.folder, "snapshots", manifest("revision")))


models = types.SimpleNamespace(BentoModel=BentoModel, HuggingFaceModel=HuggingFaceModel)


def manifest(key):
    """The first value of a key in bento.yaml."""
    return re.search(rf"^ *{key}: (\S+)", Path(os.environ["BENTO_PATH"], "bento.yaml").read_text(), re.M)[1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path in ("/readyz", "/livez") else 404, {})

    def do_POST(self):
        method = getattr(self.server.service, self.path[1:], None)
        if not getattr(method, "is_api", False):
            return self.answer(404, {})
        self.answer(200, method(**json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main():
    parser = argparse.ArgumentParser()
    serve = parser.add_subparsers(required=True).add_parser("serve")
    serve.add_argument("--host", default=os.environ.get("BENTOML_HOST", "0.0.0.0"))
    serve.add_argument("--port", type=int, default=os.environ.get("BENTOML_PORT", "3000"))
    serve.add_argument("bento")
    args = parser.parse_args()
    sys.path.insert(0, os.path.join(args.bento, "src"))
    module, _, name = manifest("service").partition(":")
    instance = getattr(importlib.import_module(module), name)()
    server = ThreadingHTTPServer((args.host, args.port), Handler)
    server.service = instance
    print(f"Serving {name} on {args.host}", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server.serve_forever()
