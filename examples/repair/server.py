"""A stand-in for a model service, on loopback: `python server.py [PORT]`.

It speaks the chat completions protocol, and picks its answers from a table. No model is involved.
"""

import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

MEAN = "def mean(values):\n    if {}:\n        {}\n    return sum(values) / len(values)\n"
ANSWERS = {
    "must raise ValueError": MEAN.format("not values", 'raise ValueError("no values")'),
    "Handle the empty list": MEAN.format("not values", "return 0.0"),
    "Check the divisor": MEAN.format("len(values) == 0", "return 0"),
    "IndexError": "def last(items):\n    return items[-1]\n",
}


def completion(request: dict) -> dict:
    prompt = "\n".join(message["content"] for message in request["messages"])
    answer = next((text for cue, text in ANSWERS.items() if cue in prompt), "")
    asked, answered = len(prompt.split()), len(answer.split())
    message = {"role": "assistant", "content": answer}
    return {
        "id": f"chatcmpl-{hashlib.sha256(prompt.encode()).hexdigest()[:12]}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": asked,
            "completion_tokens": answered,
            "total_tokens": asked + answered,
        },
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(completion(request), indent=1).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8471
    with HTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()
