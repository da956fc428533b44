import base64
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.server.connections += 1
        super().handle()

    def date_time_string(self):
        return super().date_time_string(self.server.connections)

    def log_message(self, *arguments):
        pass

    def reply(self, body, status=200, kind="application/json", headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in [("Content-Type", kind), ("Content-Length", len(data)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, words):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in [*(f"data: {json.dumps({'text': word})}\n\n" for word in words), ""]:
            self.wfile.write(f"{len(chunk):x}\r\n{chunk}\r\n".encode())

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def do_GET(self):
        service, body = self.server, self.body().decode("latin-1")
        service.last_headers = self.headers
        sent = f"{self.path} {body} {self.headers}"
        match self.path.partition("?")[0].split("/")[1]:
            case "say":
                self.reply({"said": body[:40], "mood": service.mood, "id": service.serial})
            case "count":
                service.count += 1
                self.reply(service.count)
            case "stream":
                self.stream(["one", "two", "three"])
            case "moved":
                self.reply(b"", 307, headers=[("Location", "/say")])
            case "zipped":
                self.reply(gzip.compress(b'"unzipped"'), headers=[("Content-Encoding", "gzip")])
            case "binary":
                self.reply(bytes(range(256)), kind="application/octet-stream")
            case "login":
                cookie = ("Set-Cookie", f"visit={service.cookie}; Path=/")
                self.reply({"access_token": service.token}, headers=[cookie])
            case "private":
                known = service.token in sent and service.cookie in sent
                self.reply({"hello": f"holder of {service.token}"}, 200 if known else 403)
            case "echo":
                encoded = base64.b64encode(sent.encode()).decode()
                data = gzip.compress(json.dumps({"sent": sent, "encoded": encoded}).encode())
                echoes = [("Content-Encoding", "gzip"), ("X-Seen", self.headers["Authorization"])]
                self.reply(data, headers=echoes)
            case "spell":
                key = self.headers["Authorization"]
                self.stream([key[at : at + 5] for at in range(0, len(key), 5)])
            case _:
                self.reply({"error": f"not allowed: {sent}"}, 401)

    do_POST = do_GET


class Service(ThreadingHTTPServer):
    """A loopback server that counts its connections, so a test can show that none came."""

    mood, serial = "calm", 1
    token, cookie = "issued-7d1f0c9be2", "crumb-41aa97c3d0"
    connections = count = 0

    @property
    def env(self):
        return {"SERVICE": f"http://127.0.0.1:{self.server_port}", "NO_PROXY": "127.0.0.1"}

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def service():
    server = Service(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.stop()
