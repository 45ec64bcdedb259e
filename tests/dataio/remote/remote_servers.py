"""Servers on loopback: SeaweedFS, and a small one that serves a folder or passes requests on, with faults."""

import contextlib
import hashlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import boto3
import botocore.config
import botocore.exceptions

DEPS = Path(os.environ.get("SHARDWAVE_DEPS", Path(__file__).parents[3] / ".deps"))
WEED = DEPS / "seaweedfs" / "bin" / "weed"
KEY_ID, SECRET = "AKIATESTKEYID0000001", "test/Secret+0123456789abcdefghijklmnopqr"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def write_certificate(file, name):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    )
    names = ["-addext", f"subjectAltName={name}"]
    files = ["-keyout", file.with_suffix(".key"), "-out", file]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return file


class Seaweed:
    """A real S3 server that checks signatures. Anybody may read the bucket `open`, but not list it."""

    def __init__(self, folder):
        identities = [
            {
                "name": "owner",
                "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
                "actions": ["Admin"],
            },
            {"name": "anonymous", "actions": ["Read:open"]},
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        flags = dict(zip(names, free_ports(len(names)), strict=True))
        # No flag moves these.
        self.sockets = [
            Path(f"/tmp/seaweedfs-{part}-grpc-{flags[part + '.port.grpc']}.sock") for part in parts
        ]
        self.port = flags["s3.port"]
        self.url = f"http://127.0.0.1:{self.port}"
        flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": "127.0.0.1", "s3.port.iceberg": 0}
        flags |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64}
        flags |= {"dir": ".", "volume.max": 32, "volume.minFreeSpace": 0, "s3.config": "s3.json"}
        flags |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())],
                cwd=folder,
                env={"HOME": str(folder), "GOMAXPROCS": "2"},
                stdout=log,
                stderr=log,
            )

    def connect(self):
        config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=self.url, config=config, **keys)
        deadline = time.monotonic() + 120
        for bucket in ("data", "open"):
            while not self._takes_objects(bucket):
                assert self.process.poll() is None, self.log.read_text()
                assert time.monotonic() < deadline, self.log.read_text()
                time.sleep(0.2)

    def _takes_objects(self, bucket):
        failures = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
        with contextlib.suppress(*failures):
            self.client.create_bucket(Bucket=bucket)
        with contextlib.suppress(*failures):
            return self.client.put_object(Bucket=bucket, Key="ready", Body=b"yes")
        return False

    def listening_hosts(self):
        process = Path(f"/proc/{self.process.pid}")
        own = {os.path.basename(os.path.realpath(link)) for link in (process / "fd").iterdir()}
        rows = [
            line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()[1:]
        ]
        return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}

    def upload(self, folder, prefix, bucket="data"):
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                key = f"{prefix}/{file.relative_to(folder)}"
                self.client.put_object(Bucket=bucket, Key=key, Body=file.read_bytes())
        return f"s3://{bucket}/{prefix}"

    def answer(self, request):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as upstream:
            upstream.request("GET", request.path, headers=request.headers)
            response = upstream.getresponse()
            return response.status, dict(response.getheaders()), response.read()

    def stop(self):
        self.process.kill()
        self.process.wait()
        for file in self.sockets:
            file.unlink(missing_ok=True)


@dataclass
class Request:
    number: int
    path: str
    headers: dict
    client_port: int


@dataclass
class Files:
    """Answers from a folder, as a web server does."""

    folder: Path
    heeds_ranges: bool = True
    heeds_if_match: bool = True
    validator: str = "ETag"
    missing: int = 404

    def __call__(self, request):
        # As S3 does, it takes a plus for a blank.
        file = self.folder / unquote(request.path.split("?")[0].replace("+", " ")).lstrip("/")
        if file.is_dir():
            return 200, {}, b"<html>An index page</html>"
        if not file.is_file():
            return self.missing, {}, b""
        size = file.stat().st_size
        tag = f'"{hashlib.sha256(repr((size, file.stat().st_mtime_ns)).encode()).hexdigest()[:16]}"'
        headers = {self.validator: tag if self.validator == "ETag" else tag.strip('"')}
        if self.heeds_if_match and request.headers.get("if-match", tag) != tag:
            return 412, {}, b""
        if not self.heeds_ranges:
            return 200, headers, file.read_bytes()
        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["range"]).groups())
        if first >= size:
            return 416, {}, b""
        with file.open("rb") as opened:
            opened.seek(first)
            body = opened.read(last + 1 - first)
        return 206, headers | {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{size}"}, body


def s3_error(status, code, **headers):
    return status, headers, f"<Error><Code>{code}</Code><Message>{KEY_ID} {SECRET}</Message></Error>".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server.owner
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            request = Request(len(server.requests), self.path, headers, self.client_address[1])
            server.requests.append(request)
        fault = server.fault(request)
        self.close_connection = fault in ("drop", "cut", "cut headers", "stall")
        if fault == "drop":
            return
        if fault == "cut headers":
            self.wfile.write(b"HTTP/1.1 206 Partial Content\r\nContent-Range: bytes 0-0/1\r\n")
            return
        status, headers, body = s3_error(503, "SlowDown") if fault == 503 else server.answer(request)
        self.send_response_only(status)
        if "Transfer-Encoding" in headers:
            pieces = [body[start : start + 5000] for start in range(0, len(body), 5000)]
            body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])
        else:
            headers = headers | {"Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        self.wfile.write(body[: len(body) // 2] if fault in ("cut", "stall") else body)
        if fault == "stall":
            server.stopping.wait()

    def do_HEAD(self):
        self.do_GET()

    def handle(self):
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            super().handle()


class Server:
    """Gives `answer(request)`, spoilt as `fault(request)` says, and notes each request."""

    def __init__(self, answer, certificate=None):
        self.answer = answer
        self.fault = lambda request: None
        self.requests = []
        self.lock = threading.Lock()
        self.stopping = threading.Event()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.http.socket.listen(128)
        self.http.owner = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.http.socket = context.wrap_socket(self.http.socket, True, do_handshake_on_connect=False)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.http.shutdown()
        self.http.server_close()
