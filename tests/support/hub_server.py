"""A stand-in for the Hugging Face Hub on loopback: one model, its files, and pull requests."""

import base64
import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from huggingface_hub import constants

MODEL, ACCOUNT, TOKEN = "acme/toy", "acme-bot", "hf_loopback"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refs = {"main": {}}  # each ref's files
        self.pull_requests = []  # author and title
        self.commits = 0
        self.before_commit = lambda: None

    def sha(self, ref):
        return hashlib.sha1(repr(self.refs[ref]).encode()).hexdigest()

    def at(self, revision):
        """The commit and its files."""
        return next(
            (self.sha(ref), each) for ref, each in self.refs.items() if revision in (ref, self.sha(ref))
        )

    def environment(self, home):
        return hub_environment(self.url, home, TOKEN)


def hub_environment(url, home, token=""):
    """For a process whose Hub is that one, with nothing of the developer's account."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    ours = {"HF_ENDPOINT": url, "HF_HOME": str(home), "HF_TOKEN": token, "no_proxy": "127.0.0.1"}
    quiet = {f"HF_HUB_DISABLE_{name}": "1" for name in ("TELEMETRY", "XET", "UPDATE_CHECK", "PROGRESS_BARS")}
    return inherited | ours | quiet


def use_hub(monkeypatch, url, home, token=""):
    """The same for this process, in which huggingface_hub has already read its environment."""
    for name, value in {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_XET": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def _described(file):
    """The Hub gives the SHA-256 of large files only."""
    name, content = file
    lfs = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), "pointerSize": 130}
    return {"rfilename": name, "size": len(content), **({"lfs": lfs} if name.endswith("tensors") else {})}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route(self):
        hub, url = self.server, urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        match [unquote(part) for part in url.path.replace(MODEL, "MODEL").strip("/").split("/")]:
            case ["api", "whoami-v2"] | ["api", "models", "MODEL", "preupload" | "commit", _] if (
                not signed_in
            ):
                self.reply(
                    {"error": "no"}, 401, {"X-Error-Message": "Invalid credentials in Authorization header"}
                )
            case ["api", "whoami-v2"]:
                self.reply({"name": ACCOUNT})
            case ["api", "validate-yaml"]:
                self.reply({})
            case ["api", "repos", "create"]:
                self.reply({"url": f"{hub.url}/{MODEL}"})
            case ["api", "models", "MODEL", "discussions"]:
                self.discussions(query["author"])
            case ["api", "models", "MODEL", "preupload", _]:
                files = json.loads(body)["files"]
                self.reply(
                    {"files": [each | {"uploadMode": "regular", "shouldIgnore": False} for each in files]}
                )
            case ["api", "models", "MODEL", "commit", ref]:
                self.commit(ref, [json.loads(line) for line in body.splitlines()], "create_pr" in query)
            case ["api", "models", "MODEL", *revision]:
                sha, files = hub.at(revision[-1] if revision else "main")
                self.reply({"id": MODEL, "sha": sha, "siblings": list(map(_described, files.items()))})
            case ["MODEL", "resolve", sha, name]:
                sha, files = hub.at(sha)
                if name in files:
                    self.reply(files[name], headers={"X-Repo-Commit": sha, "ETag": f'"{sha}"'})
                else:
                    self.reply({}, 404, {"X-Repo-Commit": sha, "X-Error-Code": "EntryNotFound"})
            case _:
                self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_HEAD = do_POST = route

    def discussions(self, author):
        common = {"status": "open", "isPullRequest": True, "createdAt": "2026-01-01T00:00:00.000Z"}
        found = [
            {"num": number, "title": title, "repo": {"name": MODEL, "type": "model"}, **common}
            for number, (opener, title) in enumerate(self.server.pull_requests, start=1)
            if opener == author
        ]
        self.reply({"count": len(found), "start": 0, "discussions": found})

    def commit(self, ref, lines, opens):
        hub, header = self.server, lines[0]["value"]
        hub.before_commit()
        if header.get("parentCommit", hub.sha(ref)) != hub.sha(ref):
            self.reply({"error": "A commit has happened since."}, 412)
            return
        files = {line["value"]["path"]: base64.b64decode(line["value"]["content"]) for line in lines[1:]}
        files, pull_request = hub.refs[ref] | files, None
        if opens:
            hub.pull_requests.append((ACCOUNT, header["summary"]))
            ref = f"refs/pr/{len(hub.pull_requests)}"
            pull_request = f"{hub.url}/{MODEL}/discussions/{len(hub.pull_requests)}"
        hub.refs[ref] = files
        hub.commits += 1
        sha = hub.sha(ref)
        self.reply(
            {"commitUrl": f"{hub.url}/{MODEL}/commit/{sha}", "commitOid": sha, "pullRequestUrl": pull_request}
        )


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
