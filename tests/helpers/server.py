"""An HTTP server on loopback, and archives to serve from it."""

import base64
import hashlib
import io
import socket
import struct
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def make_sdist(files, *members):
    """A .tar.gz of `files` under one top folder, followed by raw `TarInfo` members."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"demo-1.0/{name}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
        for member in members:
            tar.addfile(member)
    return buffer.getvalue()


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = {}
        self.cut_short = set()
        self.faults = {}  # by path: what to do with the next requests, before answering well
        self.password = None
        self.requests = []
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, content, file="demo-1.0.tar.gz", state_hash=True):
        digest = hashlib.sha256(content).hexdigest()
        fragment = f"#sha256={digest}" if state_hash else ""
        link = f'<a href="/files/{file}{fragment}">{file}</a>'
        self.pages["/simple/demo/"] = self.pages.get("/simple/demo/", b"") + link.encode()
        self.pages[f"/files/{file}"] = content
        return digest


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        fault = server.faults[self.path].pop(0) if server.faults.get(self.path) else None
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            return
        if isinstance(fault, int):
            self.send_error(fault)
            return
        expected = "Basic " + base64.b64encode(f"user:{server.password}".encode()).decode()
        refused = server.password and self.headers["Authorization"] != expected
        body = None if refused else server.pages.get(self.path)
        self.send_response(401 if refused else 404 if body is None else 200)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body:
            is_cut = fault == "cut" or self.path in server.cut_short
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def do_HEAD(self):
        self.send_response(200 if self.path in self.server.pages else 404)
        self.end_headers()

    def log_message(self, *arguments):
        pass
