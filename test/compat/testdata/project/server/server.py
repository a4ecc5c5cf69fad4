"""Answers with its weights, and loads attached models as a v2 server does."""
import os
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

loaded = set()


class Handler(BaseHTTPRequestHandler):
    def answer(self, code, text=""):
        self.send_response(code)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def weights(self, directory):
        with open(os.path.join(directory, "weights.txt")) as file:
            self.answer(200, file.read())

    def do_GET(self):
        *_, name, verb = self.path.split("/")
        if self.path == "/":
            self.weights(os.environ["MODEL_DIR"])
        elif name not in loaded:
            self.answer(404)
        elif verb == "infer":
            self.weights(os.path.join(os.environ["MODEL_REPOSITORY"], name))
        else:
            self.answer(200)

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        *_, name, verb = self.path.split("/")
        if verb == "load":
            loaded.add(name)
        elif verb == "unload":
            loaded.discard(name)
        self.answer(200 if verb.endswith("load") else 404)

    def log_message(self, *_):
        pass


ThreadingTCPServer.allow_reuse_address = True
print("serving", flush=True)
ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
