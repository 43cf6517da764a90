"""Answers the API server's requests for container logs as a kubelet would, from files in the working directory.

It prints its own port, and ends when stdin closes.
"""

import http.server
import pathlib
import ssl
import sys
import threading


class Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        log = pathlib.Path("." + path)
        if not log.is_file():
            return self.send_error(404)
        lines = log.read_bytes().splitlines(keepends=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.writelines(line if "timestamps=true" in query else line.split(b" ", 1)[1] for line in lines)

    def log_message(self, *_):
        pass


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Logs)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
