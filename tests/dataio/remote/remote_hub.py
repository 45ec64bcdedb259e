"""A Hugging Face hub on loopback, after its documentation, with a second server as its content network."""

import hashlib
import json
import math
import re
import secrets
import threading
import time
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

TOKEN = "hf_TestToken0123456789abcdefghijklmno"
# The hub keeps these in Git, and all others as large files.
SMALL_SUFFIXES = (".md", ".json", ".jsonl", ".csv", ".tsv", ".txt", ".gitattributes")


def git_hash(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def ranged(request, content, headers):
    if "range" not in request.headers:
        return 200, headers, content
    first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["range"]).groups())
    body = content[first : last + 1]
    return 206, headers | {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{len(content)}"}, body


def refusal(status, code):
    return status, {"X-Error-Code": code}, json.dumps({"error": code}).encode()


def file_entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": git_hash(content)}
    if path.endswith(SMALL_SUFFIXES):
        return entry
    digest = hashlib.sha256(content).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n"
    lfs = {"oid": digest, "size": len(content), "pointerSize": len(pointer)}
    return entry | {"oid": git_hash(pointer.encode()), "lfs": lfs}


class Hub:
    def __init__(self, serve):
        self.commits = {}
        self.refs = {}
        self.private = set()
        self.gated = set()
        self.renamed = {}
        self.page_size = 5
        # The requests of each kind that a window allows, and the window's seconds.
        self.quota = None
        self.windows = {}
        self.refused = 0
        self.signatures = {}
        self.lock = threading.Lock()
        self.server = serve(self.answer)
        self.network = serve(self.answer_signed)
        self.url = self.server.url

    def push(self, name, folder, ref="main"):
        """Makes the files of the folder a new commit, and returns its hash."""
        files = {str(f.relative_to(folder)): f.read_bytes() for f in sorted(folder.rglob("*")) if f.is_file()}
        commit = secrets.token_hex(20)
        self.commits[commit] = {".gitattributes": b"*.wav filter=lfs\n"} | files
        self.refs.setdefault(name, {}).update({ref: commit, commit: commit})
        return commit

    def paths(self, part):
        return [request.path for request in self.server.requests if part in request.path]

    def answer(self, request):
        kind = "resolvers" if "/resolve" in request.path else "api"
        if not self.quota:
            return self.route(request)
        most, seconds = self.quota
        with self.lock:
            end, used = self.windows.get(kind, (0, 0))
            now = time.monotonic()
            end, used = (now + seconds, 1) if now >= end else (end, used + 1)
            self.windows[kind] = end, used
            self.refused += used > most
        status, headers, body = (429, {}, b"") if used > most else self.route(request)
        headers["RateLimit"] = f'"{kind}";r={max(most - used, 0)};t={math.ceil(end - now)}'
        headers["RateLimit-Policy"] = f'"fixed window";"{kind}";q={most};w={seconds}'
        return status, headers, body

    def route(self, request):
        url = urlsplit(request.path)
        found = re.fullmatch(
            r"(/api|/api/resolve-cache|)/datasets/([^/]+/[^/]+)(?:/(revision|tree|resolve))?(?:/([^/]+))?/?(.*)",
            url.path,
        )
        if not found:
            return 404, {}, b""
        _, name, action, revision, path = found.groups()
        if name in self.renamed:
            return 307, {"Location": request.path.replace(name, self.renamed[name])}, b""
        has_token = request.headers.get("authorization") == f"Bearer {TOKEN}"
        if name not in self.refs or (name in self.private and not has_token):
            return refusal(404 if has_token else 401, "RepoNotFound")
        commit = self.refs[name].get(unquote(revision or "main"))
        if commit is None:
            return refusal(404, "RevisionNotFound")
        if action == "tree":
            return self.tree(url, self.commits[commit], unquote(path))
        if "/resolve" not in url.path:
            return 200, {}, json.dumps({"id": name, "sha": commit}).encode()
        if name in self.gated and not has_token:
            return refusal(401, "GatedRepo")
        return self.file(request, name, commit, unquote(path))

    def tree(self, url, files, folder):
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        prefix = folder and folder + "/"
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        entries = [
            {"type": "directory", "path": path, "size": 0, "oid": "0" * 40} for path in sorted(folders)
        ]
        entries += [file_entry(path, content) for path, content in files.items()]
        entries = [entry for entry in entries if entry["path"].startswith(prefix)]
        if query.get("recursive", "").lower() not in ("true", "1"):
            entries = [entry for entry in entries if "/" not in entry["path"].removeprefix(prefix)]
        if not entries:
            return refusal(404, "EntryNotFound")
        start = int(query.get("cursor", "0=").rstrip("="))
        end = start + self.page_size
        link = f'<{self.url}{url.path}?{urlencode(query | {"cursor": f"{end}="})}>; rel="next"'
        return 200, {"Link": link} if end < len(entries) else {}, json.dumps(entries[start:end]).encode()

    def file(self, request, name, commit, path):
        content = self.commits[commit].get(path)
        if content is None:
            return refusal(404, "EntryNotFound")
        headers = {"X-Repo-Commit": commit}
        if "/resolve-cache/" in request.path:
            return ranged(request, content, headers | {"ETag": f'"{git_hash(content)}"'})
        if path.endswith(SMALL_SUFFIXES):
            location = f"/api/resolve-cache/datasets/{name}/{commit}/{quote(path)}?etag={git_hash(content)}"
            return 307, headers | {"Location": location}, b""
        signature = f"signed{secrets.token_hex(12)}"
        self.signatures[signature] = content
        headers |= {
            "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
            "X-Linked-Size": len(content),
        }
        return 302, headers | {"Location": f"{self.network.url}/blob?Signature={signature}"}, b""

    def answer_signed(self, request):
        content = self.signatures.get(request.path.partition("Signature=")[2])
        if content is None:
            return 403, {}, f"<Error><Code>AccessDenied</Code>{request.path}</Error>".encode()
        return ranged(request, content, {"ETag": '"of-the-network"'})
