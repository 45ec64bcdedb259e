"""Datasets on web servers, and stores that behave in ways that SeaweedFS does not."""

import shutil
import subprocess
import sys
import textwrap
import threading
from urllib.parse import quote

import numpy as np
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from built import package
from remote_data import describe, epoch_of, files_in, loader_of, write_clips, write_memmap
from remote_servers import KEY_ID, SECRET, Files, s3_error, write_certificate

TOKEN = "token/0123+456789=="
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def values(site):
    return write_memmap(site / "data" / "set")


def is_signed(request, credentials, region):
    """By botocore's signer."""
    names = ("host", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token")
    headers = {name: request.headers[name] for name in names}
    same = AWSRequest("GET", f"http://{headers['host']}{request.path}", headers)
    same.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(credentials, "s3", region)
    signature = signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same)
    fields = f"Credential={signer.scope(same)}, SignedHeaders={';'.join(names)}, Signature={signature}"
    return (
        request.headers["authorization"] == f"AWS4-HMAC-SHA256 {fields}"
        and headers[names[-1]] == credentials.token
    )


def test_https_checks_the_certificate_and_sends_no_credentials(shardwave, serve, site, values, certificate):
    server = serve(Files(site), certificate)
    url = f"{server.url}/data/set"
    assert "AWS_CA_BUNDLE" in shardwave.error("inspect", url)
    env = KEYS | {"AWS_CA_BUNDLE": str(certificate)}
    foreign = write_certificate(site / "foreign.pem", "DNS:other.test")
    misnamed = serve(Files(site), foreign)
    assert "subject name" in shardwave.error("inspect", misnamed.url, env={"AWS_CA_BUNDLE": str(foreign)})
    assert server.requests == misnamed.requests == []
    np.testing.assert_array_equal(shardwave.array(url, 5, "--column", "vae", env=env), values[5])
    assert KEY_ID not in repr(server.requests)
    assert len({request.client_port for request in server.requests}) == 1


def test_names_are_encoded_and_keep_their_identity(shardwave, serve, site, tmp_path):
    name = "a b+c%20d#e?f=é"
    values = write_memmap(site / name, name=name)
    np.save(site / f"{name}.npy", values)
    url = f"{serve(Files(site)).url}/{quote(name)}"
    shardwave("stage", url, tmp_path / "staged")
    assert (tmp_path / "staged" / name).read_bytes() == values.tobytes()
    assert epoch_of(url) == epoch_of(site / name)
    assert epoch_of(f"{url}.npy") == epoch_of(site / f"{name}.npy")


def test_a_store_that_denies_what_it_lacks(shardwave, serve, site, tmp_path):
    clips = write_clips(tmp_path / "clips")
    shardwave("prepare", tmp_path / "clips", site / "songs")
    describe(site / "overlay", parent={"source": "../songs", "revision": 1}, splits={"train": {}})
    server = serve(Files(site, missing=403))
    np.testing.assert_array_equal(shardwave.array(f"{server.url}/overlay", 3), clips[3])
    assert "403; check the URL" in shardwave.error("inspect", f"{server.url}/absent")


def test_a_server_that_ignores_ranges(shardwave, serve, site):
    values = write_memmap(site, rows=400)
    server = serve(Files(site, heeds_ranges=False))
    np.testing.assert_array_equal(shardwave.array(server.url, 399, "--column", "vae"), values[399])
    write_memmap(site, rows=2, width=600_000)
    assert "vae.bin: is larger than 16 MiB, and its server ignores ranges" in shardwave.error(
        "inspect", server.url
    )


@pytest.mark.parametrize("habits", [{}, {"heeds_if_match": False}, {"validator": "Last-Modified"}])
def test_a_changed_object_is_noticed_and_its_old_bytes_leave_the_cache(serve, site, tmp_path, habits):
    write_memmap(site, rows=400)
    server = serve(Files(site, **habits))
    epoch_of(server.url, cache_dir=tmp_path / "cache")
    write_memmap(site, rows=400, seed=1)
    loader = loader_of(server.url, cache_dir=tmp_path / "cache")
    write_memmap(site, rows=400, seed=2)
    with pytest.raises(OSError, match="was changed or deleted while in use"):
        list(loader)
    assert epoch_of(server.url, cache_dir=tmp_path / "cache") == epoch_of(site)
    assert any("if-match" in request.headers for request in server.requests) == ("validator" not in habits)


def prepare_shards(shardwave, tmp_path, folder, seed, encoding="auto"):
    write_clips(tmp_path / f"clips-{seed}", count=40, seed=seed)
    shardwave("prepare", tmp_path / f"clips-{seed}", folder, "--shard-bytes", "1", "--encoding", encoding)


@pytest.mark.parametrize("encoding", ["auto", "flac", "keep"])
def test_an_indexed_dataset_opens_without_asking_for_each_shard(shardwave, serve, site, tmp_path, encoding):
    prepare_shards(shardwave, tmp_path, site / "set", seed=0, encoding=encoding)
    server = serve(Files(site))
    first = shardwave.array(f"{server.url}/set", 7)
    assert len({request.path for request in server.requests}) > 40
    server.requests.clear()
    np.testing.assert_array_equal(shardwave.array(f"{server.url}/set", 7), first)
    assert len({request.path for request in server.requests}) < 6


@pytest.mark.parametrize("has_read", [False, True])
def test_a_replaced_shard_is_no_bad_row_after_another_open(shardwave, serve, site, tmp_path, has_read):
    prepare_shards(shardwave, tmp_path, site / "set", seed=0)
    prepare_shards(shardwave, tmp_path, tmp_path / "other", seed=1)
    url = f"{serve(Files(site)).url}/set"
    old = package().Dataset(url)
    old[7 if has_read else 8]
    shutil.copytree(tmp_path / "other", site / "set", copy_function=shutil.copy, dirs_exist_ok=True)
    assert epoch_of(url) == epoch_of(site / "set")
    with pytest.raises(OSError, match="was changed or deleted"):
        old[7]


def test_a_stall_ends_at_the_deadline(shardwave, serve, site, values):
    server = serve(Files(site))
    url, env = f"{server.url}/data/set", {"SHARDWAVE_HTTP_TIMEOUT": "0.5"}
    server.fault = lambda request: "stall" if request.number == 1 else None
    np.testing.assert_array_equal(shardwave.array(url, 9, "--column", "vae", env=env), values[9])
    server.fault = lambda request: "stall"
    assert "stalled for 0.5 s" in shardwave.error("inspect", url, env=env | {"AWS_MAX_ATTEMPTS": "1"})


def test_an_endpoint_that_never_answered_fails_soon(shardwave):
    message = shardwave.error("inspect", "s3://data/set")
    assert "cannot be read from 127.0.0.1" in message
    assert "in 3 attempts" in message


def test_few_requests_for_many_small_rows(shardwave, serve, site, tmp_path):
    write_memmap(site / "memmap", rows=20_000, width=8)
    shardwave("prepare", site / "memmap", site / "shards")
    for name in ("memmap", "shards"):
        server = serve(Files(site))
        assert shardwave.json("verify", f"{server.url}/{name}", "--deep")["rows"] == 20_000
        assert len(server.requests) < 60
    for name, cache in [("memmap", None), ("shards", None), ("shards", tmp_path / "cache")]:
        server = serve(Files(site))
        options = {"batch_size": 500, "text_fields": "text", "columns": "vae", "cache_dir": cache}
        assert epoch_of(f"{server.url}/{name}", **options) == epoch_of(site / name, **options)
        assert len(server.requests) < 80


def test_large_reads_use_several_connections_at_once(shardwave, serve, site):
    values = write_memmap(site, rows=2, width=270_000)
    meeting = threading.Barrier(4, timeout=60)
    files = Files(site)

    def answer(request):
        status, headers, body = files(request)
        if len(body) > 1_000_000:
            meeting.wait()
        return status, headers, body

    server = serve(answer)
    np.testing.assert_array_equal(shardwave.array(server.url, 1, "--column", "vae"), values[1])
    assert len({request.client_port for request in server.requests}) == 4


def test_the_buckets_region_and_renewed_keys_are_taken_up(serve, site, tmp_path, monkeypatch):
    values = write_memmap(site / "data" / "a=1 +é", rows=400)
    valid = []

    def issue(token):
        valid[:] = [Credentials(KEY_ID, SECRET + token, token)]
        keys = f"aws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}{token}\naws_session_token={token}"
        (tmp_path / "keys").write_text(f"[default]\n{keys}\n")

    def answer(request):
        if "/eu-north-1/" not in request.headers["authorization"]:
            return s3_error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-north-1"})
        return (
            Files(site)(request)
            if is_signed(request, valid[0], "eu-north-1")
            else s3_error(400, "ExpiredToken")
        )

    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(answer).url)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    issue(TOKEN)
    dataset = package().Dataset("s3://data/a=1 +é")
    issue("second")
    np.testing.assert_array_equal(dataset[399]["vae"], values[399])
    valid[0] = Credentials(KEY_ID, "revoked", "third")
    with pytest.raises(OSError, match="400 ExpiredToken; check the access key") as caught:
        dataset[200]
    assert SECRET not in str(caught.value)


def test_redirects_carry_no_credentials_either_way(shardwave, serve, site, values, certificate):
    mirror = serve(Files(site))

    def redirect(request):
        return 307, {"Location": f"{mirror.url}{request.path}?Signature=hush"}, b""

    front = serve(redirect)
    env = KEYS | {"AWS_ENDPOINT_URL": front.url}
    np.testing.assert_array_equal(shardwave.array("s3://data/set", 5, "--column", "vae", env=env), values[5])
    assert all(
        is_signed(request, Credentials(KEY_ID, SECRET, TOKEN), "us-east-1") for request in front.requests
    )
    sent = {name for request in mirror.requests for name in request.headers}
    assert sent == {"host", "user-agent", "accept", "accept-encoding", "range", "if-match"}

    mirror.answer = redirect
    message = shardwave.error("inspect", "s3://data/set", env=env)
    assert "redirected without end" in message
    assert "hush" not in message
    secure = serve(redirect, certificate)
    assert "less secure" in shardwave.error("inspect", secure.url, env={"AWS_CA_BUNDLE": str(certificate)})


@pytest.mark.parametrize(
    "url",
    [
        "http://user:hush@{}/data/set",
        "http://user:hush/hush@{}/data/set",
        "http://hush@{}/data/set",
        "http://{}/data/set?X-Amz-Signature=hush",
        "http://{}?hush",
        "s3://user:hush@data/set",
        "s3://data/set?X-Amz-Signature=hush",
        "ftp://user:hush@{}/data",
    ],
)
def test_urls_with_secrets_are_refused_unrepeated(shardwave, serve, site, tmp_path, url):
    server = serve(Files(site))
    url = url.format(server.url.removeprefix("http://"))
    describe(tmp_path / "overlay", parent={"source": url}, splits={"train": {}})
    for command in [
        ("inspect", url),
        ("verify", tmp_path / "overlay"),
        ("stage", url, tmp_path / "out"),
        ("inspect", ".", url),
    ]:
        assert "hush" not in shardwave.error(*command, status=2)
    assert "hush" not in shardwave.error("inspect", "s3://data/set", status=2, env={"AWS_ENDPOINT_URL": url})
    assert server.requests == []


def test_mistakes_are_refused_with_a_remedy(shardwave, serve, site, values):
    url = serve(Files(site)).url
    assert "one slash" in shardwave.error("inspect", "s3:/data/set", status=2)
    assert "--index-beside" in shardwave.error("index", f"{url}/data/set", "--index-beside", status=2)


def test_nothing_is_written_to_a_url(shardwave, site, values, tmp_path):
    source = site / "data" / "set"
    before = files_in(tmp_path)
    for command in [
        ("prepare", source, "s3://data/out"),
        ("stage", source, "s3://data/out"),
        ("stage", source, "s3:/data/out"),
        ("show", source, "--row", 0, "--column", "vae", "-o", "s3://data/row.npy"),
        ("verify", source, "-o", "s3://data/rows.jsonl"),
        ("report", source, "-o", "s3://data/report.html"),
        ("bench", source, "--cache-dir", "s3://data/cache"),
    ]:
        assert "object stores are only read" in shardwave.error(*command, status=2, cwd=tmp_path)
    assert files_in(tmp_path) == before
    assert not (tmp_path / "s3:").exists()


def test_python_exits_while_a_loader_is_reading(serve, site, certificate, monkeypatch):
    package()
    write_memmap(site, rows=200, width=5000)
    server = serve(Files(site), certificate)
    server.fault = lambda request: (
        [None, None, "cut", 503][request.number % 4] if "vae" in request.path else None
    )
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    script = f"import shardwave; loader = shardwave.Loader({server.url!r}, batch_size=4); next(iter(loader))"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_forked_children_read_on_connections_of_their_own(serve, site, certificate, monkeypatch):
    package()
    write_memmap(site, rows=6, width=50_000)
    server = serve(Files(site), certificate)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    script = f"""
        import os, threading, numpy, shardwave
        expected = numpy.fromfile({str(site / "vae.bin")!r}, "float32").reshape(6, -1, 4)
        dataset = shardwave.Dataset({server.url!r})
        is_right = lambda row: numpy.array_equal(dataset[row]["vae"], expected[row])
        assert is_right(0)
        busy = threading.Thread(target=lambda: print(all(is_right(row % 6) for row in range(30))))
        busy.start()
        children = [os.fork() or os._exit(0 if is_right(row) else 1) for row in range(6)]
        busy.join()
        print([os.waitpid(child, 0)[1] for child in children], is_right(1))
    """
    # A connection that two processes shared would break, and may not be tried again.
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True, timeout=120)
    assert output == "True\n[0, 0, 0, 0, 0, 0] True\n"
    assert len({request.client_port for request in server.requests}) >= 7
