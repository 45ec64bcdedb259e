"""Manifests and tars on a web server, which cannot list."""

from urllib.parse import quote

import numpy as np
import pytest
from remote_data import epoch_of, files_in
from remote_hub import TOKEN
from remote_servers import KEY_ID, SECRET, Files
from remote_sources import NAMES, assert_same_source, write_corpus, write_rows


@pytest.fixture
def clips(tmp_path):
    return write_corpus(tmp_path / "site")


@pytest.mark.parametrize("missing", [404, 403])
@pytest.mark.parametrize(
    "name", ["rows.jsonl", "clips/a.wav", "my tars/part-03.tar", "my tars/part-{00..05}.tar"]
)
def test_each_form_reads_as_on_a_disk(shardwave, serve, clips, tmp_path, name, missing):
    local = tmp_path / "site" / name
    url = f"{serve(Files(tmp_path / 'site', missing=missing)).url}/{quote(name, '/{}')}"
    assert_same_source(shardwave, local, url)
    assert epoch_of(url, batch_size=1, cache_dir=tmp_path / "cache") == epoch_of(local, batch_size=1)


def test_a_tar_whose_name_needs_escapes(shardwave, serve, clips, tmp_path):
    (tmp_path / "site/my tars/part-02.tar").rename(tmp_path / "site/a b%41.tar")
    url = f"{serve(Files(tmp_path / 'site')).url}/a%20b%2541.tar"
    np.testing.assert_array_equal(shardwave.array(url, 0), clips[2])


def test_rows_name_urls_and_roots(shardwave, serve, clips, tmp_path):
    server = serve(Files(tmp_path / "site"))
    write_rows(tmp_path / "urls.jsonl", [{"path": f"{server.url}/clips/{quote(name)}"} for name in NAMES])
    write_rows(tmp_path / "names.jsonl", [{"path": name} for name in NAMES])
    for row in (1, 5):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "urls.jsonl", row), clips[row])
        root = ("--root", f"{server.url}/clips")
        np.testing.assert_array_equal(shardwave.array(tmp_path / "names.jsonl", row, *root), clips[row])


def test_rows_with_secrets_are_refused_and_not_repeated(shardwave, serve, clips, tmp_path):
    server = serve(Files(tmp_path / "site"))
    good = f"{server.url}/clips/a.wav"
    paths = [f"{good}?Signature=hush", good.replace("//", "//me:hush@"), "gs://bucket/a.wav", good]
    write_rows(tmp_path / "urls.jsonl", [{"path": path} for path in paths])
    env = {"SHARDWAVE_INDEX_DIR": str(tmp_path / "index")}
    for row, cause in enumerate(["may hold a signature", "a user or a password", "scheme 'gs'"]):
        message = shardwave.error("show", tmp_path / "urls.jsonl", "--row", row, env=env)
        assert f"urls.jsonl:{row + 1}" in message
        assert cause in message
        assert "hush" not in message
    result = shardwave("verify", tmp_path / "urls.jsonl", env=env, check=False)
    assert "hush" not in result.stdout + result.stderr
    assert not [name for name, content in files_in(tmp_path / "index").items() if b"hush" in content]
    assert not [one for one in server.requests if "hush" in one.path or "authorization" in one.headers]


def test_what_needs_a_listing_is_refused_with_a_remedy(shardwave, serve, clips, tmp_path):
    url = serve(Files(tmp_path / "site")).url
    assert "is a web page" in shardwave.error("inspect", f"{url}/clips", status=2)
    assert "shard-{000..127}.tar" in shardwave.error("inspect", f"{url}/my%20tars/*.tar")
    assert "part-06.tar: no such file" in shardwave.error("inspect", f"{url}/my%20tars/part-{{00..06}}.tar")


def test_no_credentials_reach_a_host_that_a_row_or_a_redirect_names(shardwave, serve, hub, clips, tmp_path):
    other = serve(Files(tmp_path / "site"))
    bucket = serve(lambda request: (307, {"Location": other.url + request.path.removeprefix("/b")}, b""))
    hub.network.answer = lambda request: (302, {"Location": f"{other.url}/clips/a.wav"}, b"")
    paths = [f"{other.url}/clips/a.wav", "s3://b/clips/a.wav", "hf://datasets/me/site/clips/a.wav"]
    write_rows(tmp_path / "site/urls.jsonl", [{"path": path} for path in paths])
    hub.push("me/site", tmp_path / "site")
    hub.private.add("me/site")
    env = {"HF_TOKEN": TOKEN, "AWS_ENDPOINT_URL": bucket.url, "AWS_SESSION_TOKEN": "session"}
    env |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    for manifest in ("hf://datasets/me/site/urls.jsonl", "s3://b/urls.jsonl"):
        for row in range(3):
            np.testing.assert_array_equal(shardwave.array(manifest, row, env=env), clips[3])
    sent = {name for request in other.requests + hub.network.requests for name in request.headers}
    assert not [name for name in sent if name == "authorization" or name.startswith("x-amz")]
    assert {request.headers["authorization"][:4] for request in bucket.requests} == {"AWS4"}
    assert {request.headers["authorization"] for request in hub.server.requests} == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize("status", [403, 500])
def test_a_refusal_is_not_kept_as_a_bad_row(shardwave, serve, clips, tmp_path, status):
    files = Files(tmp_path / "site")
    server = serve(lambda request: (status, {}, b"") if request.path.endswith("4.wav") else files(request))
    url = f"{server.url}/rows.jsonl"
    assert str(status) in shardwave.error("show", url, "--row", 4, env={"AWS_MAX_ATTEMPTS": "1"})
    server.answer = files
    np.testing.assert_array_equal(shardwave.array(url, 4), clips[4])
