"""A model that answers from a script, behind a real OpenAI-compatible HTTP server on loopback."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GIVE_UP = {"reason": "The script has no more replies.", "give_up": True}


@dataclass
class HttpError:
    """An error status, which is not billed. `code` is OpenAI's error code, such as `insufficient_quota`."""

    status: int
    message: str = "Scripted error."
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass
class CutOff:
    """A reply that ran into the token limit."""

    text: str = '{"reason": "The command'


@dataclass
class NoUsage:
    """A reply from a server that does not say what it used."""

    reply: object


@dataclass
class Confident:
    """A reply with this log-probability for each token, if the request asks for them."""

    reply: object
    logprob: float


@dataclass
class Held:
    """A reply that is sent once `release` is set. `arrived` is set when its request has come."""

    reply: object
    release: threading.Event = field(default_factory=threading.Event)
    arrived: threading.Event = field(default_factory=threading.Event)


@dataclass
class HangUp:
    """The server reads the request, and closes the connection with no answer."""


class ScriptedModel:
    """Replies come from `script`, in order, then from `answer(prompt)`, which by default gives up.

    A reply is a dict (sent as JSON text), a str, or one of the classes above. A token is billed for every four
    characters, whether or not the client is still there to read the reply.
    """

    def __init__(self):
        self.requests = []
        self.headers = []
        self.prompts = []
        self.tokens = 0
        self.answer = lambda prompt: GIVE_UP
        self._script = deque()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def script(self, *replies):
        self._script.extend(replies)
        return self

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, request, headers):
        """The status, headers and body to send, or None to hang up."""
        prompt = "\n".join(message["content"] for message in request["messages"])
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.prompts.append(prompt)
            reply = self._script.popleft() if self._script else None
        if reply is None:
            reply = self.answer(prompt)
        if isinstance(reply, Held):
            reply = self._hold(reply)
        if isinstance(reply, HangUp):
            return None
        if isinstance(reply, HttpError):
            error = {"message": reply.message, "type": reply.code, "code": reply.code}
            return reply.status, reply.headers, {"error": error}
        return 200, {}, self._completion(request, prompt, reply)

    def _hold(self, held):
        held.arrived.set()
        while not held.release.wait(0.05):
            if self._closed.is_set():
                return HangUp()
        return held.reply

    def _completion(self, request, prompt, reply):
        if isinstance(reply, NoUsage):
            return self._completion(request, prompt, reply.reply) | {"usage": None}
        if isinstance(reply, Confident):
            body = self._completion(request, prompt, reply.reply)
            if request.get("logprobs"):
                token = {"token": "x", "logprob": reply.logprob, "bytes": None, "top_logprobs": []}
                body["choices"][0]["logprobs"] = {"content": [token] * body["usage"]["completion_tokens"]}
            return body
        cut_off = isinstance(reply, CutOff)
        text = reply.text if cut_off else reply if isinstance(reply, str) else json.dumps(reply)
        read, written = len(prompt) // 4 + 1, min(len(text) // 4 + 1, request.get("max_tokens", 2**31))
        with self._lock:
            self.tokens += read + written
        message = {"role": "assistant", "content": text}
        return {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "length" if cut_off else "stop"}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.model.respond(request, {name.lower(): value for name, value in self.headers.items()})
        if response is None:
            return
        status, headers, body = response
        data = json.dumps(body).encode()
        with suppress(ConnectionError):  # the client may have been killed meanwhile
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        """Keep the tests' output free of an access log."""
