"""Loopback servers for what tests cannot reach: GitHub, the Hub and the vendors' APIs."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def serving(respond, port=0):
    """`respond(call)` returns a status, a body (bytes or JSON) and optionally headers. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *more = respond(
                Call(self.command, unquote(url.path), parse_qs(url.query), self.headers, sent)
            )
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers = {"Content-Type": "application/json", "Content-Length": len(data), **(more[0] if more else {})}
            self.close_connection = headers["Content-Length"] != len(data)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

        do_GET = do_HEAD = do_POST = do_PUT = answer

        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def completion(text, *, finish_reason="stop", logprobs=None, refusal=None):
    """`logprobs` lists, for each position, {token: logprob} with the sampled token first."""
    content = [
        {
            "token": next(iter(tokens)),
            "logprob": next(iter(tokens.values())),
            "top_logprobs": [{"token": token, "logprob": logprob} for token, logprob in tokens.items()],
        }
        for tokens in logprobs or ()
    ]
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": finish_reason,
        "logprobs": {"content": content} if logprobs else None,
    }
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": "stand-in",
        "choices": [choice],
        "usage": usage,
    }


def message(text, stop_reason="end_turn"):
    """As Anthropic sends it."""
    content = [{"type": "text", "text": text}] * bool(text)
    usage = {"input_tokens": 7, "output_tokens": 1}
    return {"type": "message", "model": "stand-in", "content": content, "stop_reason": stop_reason, "usage": usage}


def api_error(message, parameter=None, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": parameter, "code": code}}


@dataclass
class Repository:
    private: bool = True
    gated: object = False
    files: dict = field(default_factory=dict)
    history: dict = field(default_factory=dict)
    """The names of the files after each commit."""

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class Hub:
    TOKEN = "hf_standin"

    def __init__(self):
        self.repositories = {}
        self.events = []
        self.exposed = False
        self.failing = None
        self.ignores_gate = False
        self.drops_gate_when_opened = False

    def environment(self, address, home, token=TOKEN):
        return {
            "HF_ENDPOINT": address,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": f"{home}/hub",
            "HF_TOKEN": token,
            "HF_HUB_DISABLE_XET": "1",
        }

    def __call__(self, call):
        if call.path == "/api/validate-yaml":
            return 200, {"errors": [], "warnings": []}
        is_owner = call.headers.get("Authorization") == f"Bearer {self.TOKEN}"
        if call.path == "/api/repos/create":
            return self._create(call) if is_owner else (401, {"error": "Invalid token"})
        found = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", call.path)
        repository = found and self.repositories.get(found[1])
        if not repository or (repository.private and not is_owner):
            return 404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        _, route, _, path = found.groups()
        self.events.append(route or "info")
        if self.events[-1] == self.failing:
            return 403, {"error": "refused"}
        if route == "resolve" and repository.gated and not is_owner:
            return 401, {"error": "gated"}, {"X-Error-Code": "GatedRepo"}
        answer = getattr(self, f"_{route or 'revision'}".replace("-", "_"))(call, found[1], repository, path or "")
        self.exposed |= bool(repository.files) and not repository.private and not repository.gated
        return answer

    def _create(self, call):
        name = f"{call.json['organization']}/{call.json['name']}"
        self.events.append("create")
        address = {"url": f"http://{call.headers['Host']}/datasets/{name}"}
        if name in self.repositories:
            return 409, {"error": "exists", **address}
        self.repositories[name] = Repository(
            private=bool(call.json.get("private") or call.json.get("visibility") == "private")
        )
        return 200, address

    def _settings(self, call, name, repository, path):
        if "gated" in call.json and not self.ignores_gate:
            repository.gated = call.json["gated"]
        if "private" in call.json or "visibility" in call.json:
            repository.private = bool(call.json.get("private") or call.json.get("visibility") == "private")
            if self.drops_gate_when_opened and not repository.private:
                repository.gated = False
        return 200, {}

    def _revision(self, call, name, repository, path):
        files = repository.history.get(call.path.rpartition("/")[2], repository.files)
        siblings = [{"rfilename": file} for file in files]
        return 200, {
            "id": name,
            "sha": repository.sha,
            "private": repository.private,
            "gated": repository.gated,
            "siblings": siblings,
        }

    def _preupload(self, call, name, repository, path):
        return 200, {
            "files": [
                {"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in call.json["files"]
            ]
        }

    def _commit(self, call, name, repository, path):
        for line in map(json.loads, call.body.splitlines()):
            if line["key"] == "file":
                repository.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del repository.files[line["value"]["path"]]
        repository.history[repository.sha] = list(repository.files)
        return 200, {
            "commitOid": repository.sha,
            "commitUrl": f"http://{call.headers['Host']}/datasets/{name}/commit/{repository.sha}",
        }

    def _commits(self, call, name, repository, path):
        same = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
        return 200, [{"id": sha, **same} for sha in repository.history]

    def _entry(self, repository, path):
        if path in repository.files:
            return {
                "type": "file",
                "path": path,
                "size": len(repository.files[path]),
                "oid": hashlib.sha1(repository.files[path]).hexdigest(),
            }
        return {"type": "directory", "path": path, "oid": "0" * 40}

    def _tree(self, call, name, repository, path):
        prefix = f"{path}/" if path else ""
        inside = [file for file in repository.files if file.startswith(prefix)]
        if not inside:
            return 404, {"error": "no such folder"}, {"X-Error-Code": "EntryNotFound"}
        if call.query.get("recursive", ["false"])[0].lower() != "true":
            inside = sorted({prefix + file.removeprefix(prefix).split("/")[0] for file in inside})
        return 200, [self._entry(repository, file) for file in inside]

    def _paths_info(self, call, name, repository, path):
        asked = parse_qs(call.body.decode())["paths"]
        return 200, [self._entry(repository, file) for file in asked if file in repository.files]

    def _resolve(self, call, name, repository, path):
        headers = {"X-Repo-Commit": repository.sha}
        if path not in repository.files:
            return 404, {"error": "no such file"}, {**headers, "X-Error-Code": "EntryNotFound"}
        data = repository.files[path]
        headers["ETag"] = f'"{hashlib.sha1(data).hexdigest()}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", call.headers.get("Range", "")):
            return 206, data[int(span[1]) : int(span[2]) + 1 if span[2] else None], headers
        return 200, data, headers
