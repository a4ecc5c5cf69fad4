"""Names an iris's species from four measurements, sent as JSON or MessagePack."""

import json
import math
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgpack

MSGPACK = "application/msgpack"
MAX_BODY_BYTES = 8 << 20
MODEL = json.loads((Path(os.environ["MODEL_DIR"]) / "weights.json").read_text())


def predict(row):
    """Softmax regression: a class scores its bias plus its weights times the row."""
    if len(row) != 4 or not all(math.isfinite(x) for x in row):
        raise ValueError("each instance must be four numbers")
    scores = [bias + sum(w * x for w, x in zip(weights, row)) for weights, bias in zip(MODEL["weights"], MODEL["bias"])]
    best = max(scores)
    return {
        "species": MODEL["classes"][scores.index(best)],
        "probability": 1 / sum(math.exp(score - best) for score in scores),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/ready":
            self.answer(200, {"ready": True})
        else:
            self.answer(404, {"error": "try POST /predict"})

    def do_POST(self):
        if self.path != "/predict":
            return self.answer(404, {"error": "try POST /predict"})
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 < length <= MAX_BODY_BYTES:
                raise ValueError("the body must have a Content-Length of at most 8 MiB")
            decode = msgpack.unpackb if self.headers.get_content_type() == MSGPACK else json.loads
            predictions = [predict(row) for row in decode(self.rfile.read(length))["instances"]]
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            return self.answer(400, {"error": f'{error}; send {{"instances": [[5.1, 3.5, 1.4, 0.2]]}}'})
        self.answer(200, {"predictions": predictions})

    def answer(self, status, value):
        packed = MSGPACK in self.headers.get("Accept", "")
        body = msgpack.packb(value) if packed else json.dumps(value).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", MSGPACK if packed else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *args):
        if getattr(self, "path", "") != "/ready":
            super().log_request(*args)


if __name__ == "__main__":
    # A container's first process ignores SIGTERM unless it handles it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = ThreadingHTTPServer(("", int(os.environ.get("PORT", 8080))), Handler)
    print(f"serving on port {server.server_port} with msgpack {msgpack.version}")
    server.serve_forever()
