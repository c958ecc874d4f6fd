"""The tutorial's API: a bike shop that keeps its stock in memory. `python server.py PORT` starts it."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

BIKES = [
    {"id": 1, "name": "Tourer", "colour": "green", "price": 900},
    {"id": 2, "name": "Racer", "colour": "red", "price": 1400},
]


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        pages = {"/bikes": BIKES} | {f"/bikes/{bike['id']}": bike for bike in BIKES}
        if self.path in pages:
            self.answer(200, pages[self.path])
        else:
            self.answer(404, {"message": "not found"})

    def do_POST(self) -> None:
        bike = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        BIKES.append({"id": len(BIKES) + 1} | bike)
        self.answer(201, BIKES[-1])

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop) as server:
        print(f"The shop is open at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
