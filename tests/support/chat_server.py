"""A scripted OpenAI-compatible server on loopback."""

import inspect
import json
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Refusal:
    status: int
    message: str = ""
    headers: dict = field(default_factory=dict)
    code: str | None = None
    body: bytes | None = None


@dataclass
class Unframed:
    """The pieces of a whole HTTP response, from its status line on."""

    pieces: Iterable[bytes]


def completion(content="fine", finish_reason="stop", usage=None, model=None, **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    document = {"id": "1", "object": "chat.completion", "model": model, "choices": [choice], "usage": usage}
    return json.dumps(document).encode()


@dataclass
class Request:
    body: dict
    headers: dict
    path: str

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def events(self):
        """The history lines in the prompt, as id, signal and text."""
        lines = re.findall(r'^(\w+) \| (\w+_\w+) \| (".*")$', self.prompt, re.M)
        return [(item, signal, json.loads(text)) for item, signal, text in lines]


class ChatServer(ThreadingHTTPServer):
    """`script` turns a request into the reply's text, a JSON value, a Refusal, or bytes for the whole body.

    It may also yield the body's bytes one piece at a time. `completions` is a script for that other route.
    """

    request_queue_size = 256

    def __init__(self, script, latency=0.0, completions=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script = script
        self.latency = latency
        self.completions = completions
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        self.server.requests.append(request)
        time.sleep(self.server.latency)
        routes = {"/v1/chat/completions": self.server.script, "/v1/completions": self.server.completions}
        script = routes.get(self.path.partition("?")[0])
        reply = script(request) if script else Refusal(404, "Not found")
        if inspect.isgenerator(reply):
            return self._drip(reply)
        if isinstance(reply, Unframed):
            return self.wfile.writelines(reply.pieces)
        if isinstance(reply, Refusal):
            error = {"error": {"message": reply.message, "code": reply.code}}
            return self._send(reply.status, reply.body or json.dumps(error).encode(), reply.headers)
        if not isinstance(reply, bytes):
            text = reply if isinstance(reply, str) else json.dumps(reply)
            usage = {"prompt_tokens": len(str(request.prompt)) // 4, "completion_tokens": len(text) // 4}
            reply = json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode()
        self._send(200, reply, {})

    def _drip(self, pieces):
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def topic_profiler(topic_of_text):
    """A script that knows each text's topic, and names those that a chunk likes."""

    def script(request):
        liked = defaultdict(list)
        for item, signal, text in request.events:
            if signal.endswith("positive"):
                liked[topic_of_text[text]].append(item)
        total = sum(map(len, liked.values()))
        chosen = {topic: items for topic, items in liked.items() if len(items) >= max(3, 0.05 * total)}
        return {"interests": [{"interest": topic, "item_ids": items} for topic, items in chosen.items()]}

    return script


def topic_judge(topic_of_text):
    """A script that judges by the same knowledge."""

    def script(request):
        name = json.loads(re.search(r'the interest ("[^"]*")', request.prompt)[1])
        items = re.findall(r'^(\d+)\. (".*")$', request.prompt, re.M)
        chosen = [int(number) for number, text in items if topic_of_text.get(json.loads(text)) == name]
        return {"relevant" if '"relevant"' in request.prompt else "picked": chosen}

    return script
