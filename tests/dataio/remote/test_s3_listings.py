"""Folders, patterns, manifests and tars in a real S3 server."""

import shutil
import time
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import soundfile
from remote_data import epoch_of, files_in, loader_of, write_clips
from remote_servers import KEY_ID, SECRET, Request, s3_error
from remote_sources import NAMES, assert_same_source, rows_in, write_corpus, write_rows


@pytest.fixture(scope="module")
def uploaded(store, tmp_path_factory):
    """A corpus's folder, URL and samples."""
    folder = tmp_path_factory.mktemp("corpus")
    clips = write_corpus(folder)
    return folder, store.upload(folder, "a corpus+"), clips


@pytest.fixture
def proxy(store, serve, monkeypatch):
    server = serve(store.answer)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


def listings_in(server):
    return [parse_qs(urlsplit(one.path).query) for one in server.requests if "list-type" in one.path]


def audio_requests(server):
    return [one.headers["range"] for one in server.requests if one.path.endswith(".wav")]


@pytest.mark.parametrize(
    "name",
    ["clips", "clips/a.wav", "rows.jsonl", "my tars", "my*/part-0[1-4].tar", "my tars/part-{00..05}.tar"],
)
def test_each_form_reads_as_on_a_disk(shardwave, uploaded, tmp_path, name):
    folder, url, _ = uploaded
    assert_same_source(shardwave, folder / name, f"{url}/{name}")
    expected = epoch_of(folder / name, batch_size=1)
    assert epoch_of(f"{url}/{name}", batch_size=1) == expected
    assert epoch_of(f"{url}/{name}", batch_size=1, cache_dir=tmp_path) == expected


@pytest.mark.parametrize("name", ["clips", "rows.jsonl", "my tars"])
def test_prepare_and_stage(shardwave, uploaded, tmp_path, name):
    folder, url, _ = uploaded
    for command in ("prepare", "stage"):
        shardwave(command, folder / name, tmp_path / f"{command}-disk")
        shardwave(command, f"{url}/{name}", tmp_path / f"{command}-store")
        assert epoch_of(tmp_path / f"{command}-store")[0] == epoch_of(tmp_path / f"{command}-disk")[0]


def test_rows_name_urls_and_roots(shardwave, store, uploaded, tmp_path):
    folder, url, clips = uploaded
    paths = [f"{url}/clips/{NAMES[1]}", str(folder / "clips" / NAMES[2]), f"{url}/clips/lost.wav"]
    write_rows(tmp_path / "in/rows.jsonl", [{"path": path} for path in paths])
    for manifest in (tmp_path / "in/rows.jsonl", store.upload(tmp_path / "in", "urls") + "/rows.jsonl"):
        np.testing.assert_array_equal([shardwave.array(manifest, row) for row in (0, 1)], clips[1:3])
        assert f"{paths[2]} does not exist" in shardwave.error("show", manifest, "--row", 2)
    write_rows(tmp_path / "two.jsonl", [{"path": path} for path in paths[:2]])
    shardwave("stage", tmp_path / "two.jsonl", tmp_path / "staged")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "staged", 0), clips[1])
    shutil.copy(folder / "rows.jsonl", tmp_path)
    np.testing.assert_array_equal(shardwave.array(tmp_path / "rows.jsonl", 5, "--root", url), clips[5])
    assert "is not a folder" in shardwave.error(
        "inspect", f"{url}/rows.jsonl", "--root", f"{url}/no", status=2
    )


@pytest.mark.parametrize("name", ["clips", "rows.jsonl"])
def test_listings_spare_look_ups_and_a_second_start_reads_no_audio(
    shardwave, store, proxy, tmp_path, monkeypatch, name
):
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "index"))
    write_clips(tmp_path / "in/clips", count=40, frames=100)
    write_rows(tmp_path / "in/rows.jsonl", [{"path": f"clips/{row:03}.wav"} for row in range(40)])
    url = f"{store.upload(tmp_path / 'in', 'counted')}/{name}"
    shardwave("index", url)
    assert audio_requests(proxy).count("bytes=0-0") <= 3
    assert len(audio_requests(proxy)) <= 43
    proxy.requests.clear()
    assert rows_in(shardwave, url) == 40
    assert len(proxy.requests) <= 15, [one.path for one in proxy.requests]
    assert not [
        file
        for file, data in files_in(tmp_path).items()
        if SECRET.encode() in data or KEY_ID.encode() in data
    ]


def test_a_folder_of_several_pages(shardwave, store, proxy, tmp_path):
    write_clips(tmp_path / "in/z", count=2, frames=100)
    write_clips(tmp_path / "in/a", count=1, frames=100)
    for number in range(1001):
        (tmp_path / f"in/n{number}.png").touch()
    url = store.upload(tmp_path / "in", "paged")
    assert rows_in(shardwave, url) == 3
    assert any("continuation-token" in query for query in listings_in(proxy))
    assert len(proxy.requests) < 25


def test_a_loader_leaves_a_long_listing_to_one_ranks_sweep(
    shardwave, store, proxy, tmp_path, monkeypatch, caplog
):
    def in_short_pages(request):
        # The signature covers the query, so the listing is asked for anew.
        if "list-type" not in request.path:
            return store.answer(request)
        query = {name: values[0] for name, values in parse_qs(urlsplit(request.path).query).items()}
        names = {"prefix": "Prefix", "delimiter": "Delimiter", "continuation-token": "ContinuationToken"}
        asked = {names[name]: value for name, value in query.items() if name in names}
        page = store.client.list_objects_v2(
            Bucket="data", MaxKeys=2 if "ContinuationToken" in asked else 60, **asked
        )
        xml = "".join(
            f"<Contents><Key>{o['Key']}</Key><Size>{o['Size']}</Size><ETag>{o['ETag']}</ETag></Contents>"
            for o in page.get("Contents", [])
        )
        xml += f"<IsTruncated>{str(page['IsTruncated']).lower()}</IsTruncated>"
        xml += f"<NextContinuationToken>{page.get('NextContinuationToken')}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{xml}</ListBucketResult>".encode()

    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "index"))
    write_clips(tmp_path / "in", count=160, frames=100)
    url = store.upload(tmp_path / "in", "flat")
    proxy.answer = in_short_pages
    shardwave("index", url)
    store.client.upload_file(tmp_path / "in/000.wav", "data", "flat/new.wav")
    proxy.requests.clear()
    with loader_of(url, endless=True) as loader:
        assert len(listings_in(proxy)) < 30
        batches, deadline = iter(loader), time.monotonic() + 120
        while "changed after it was indexed" not in caplog.text:
            assert time.monotonic() < deadline
            next(batches)
            time.sleep(0.1)
    assert len(epoch_of(url, batch_size=1)[0]) == 161


def test_a_failing_store_leaves_no_file_out(shardwave, store, proxy, tmp_path):
    write_clips(tmp_path / "in", count=2, frames=100)
    (tmp_path / "in/001.wav").rename(tmp_path / "in/nameless")
    url = store.upload(tmp_path / "in", "failing")
    proxy.fault = lambda request: 503 if request.path.endswith("nameless") else None
    assert "503" in shardwave.error("inspect", url, env={"AWS_MAX_ATTEMPTS": "1"})
    proxy.fault = lambda request: None
    assert rows_in(shardwave, url) == 2


def test_objects_from_several_parts_and_markers_of_folders(shardwave, store, tmp_path):
    samples = np.random.default_rng(0).integers(-9999, 9999, 4_300_000, np.int16)
    soundfile.write(tmp_path / "long.wav", samples, 8000)
    store.client.upload_file(tmp_path / "long.wav", "data", "marked/x/long.wav")
    assert "-" in store.client.head_object(Bucket="data", Key="marked/x/long.wav")["ETag"]
    for marker in ("marked/", "marked/x/", "marked/empty/"):
        store.client.put_object(Bucket="data", Key=marker, Body=b"")
    assert rows_in(shardwave, "s3://data/marked/") == 1
    np.testing.assert_array_equal(shardwave.array("s3://data/marked", 0)[0], samples / np.float32(32768))


@pytest.mark.parametrize("name", ["clips", "rows.jsonl", "my tars/*.tar"])
def test_changed_objects_are_noticed(store, tmp_path, name):
    for seed in (0, 1):
        write_corpus(tmp_path / str(seed), seed)
        url = f"{store.upload(tmp_path / str(seed), f'changed{len(name)}')}/{name}"
        assert epoch_of(url, cache_dir=tmp_path / "cache") == epoch_of(tmp_path / str(seed) / name)


def test_new_and_removed_files_are_noticed(shardwave, store, tmp_path):
    write_corpus(tmp_path)
    url = store.upload(tmp_path / "clips", "growing")
    assert rows_in(shardwave, url) == 6
    store.client.put_object(
        Bucket="data", Key="growing/a/deep/new.wav", Body=(tmp_path / "clips/a.wav").read_bytes()
    )
    assert len(epoch_of(url, batch_size=1)[0]) == 7
    store.client.delete_object(Bucket="data", Key="growing/b/4.wav")
    assert rows_in(shardwave, url) == 6


@pytest.mark.parametrize("cached", [False, True])
def test_an_object_that_is_replaced_in_use_ends_the_run(store, tmp_path, cached):
    for seed in (0, 1):
        write_clips(tmp_path / str(seed), count=4, frames=80_000, seed=seed)
    url = store.upload(tmp_path / "0", f"replaced{cached}")
    loader = loader_of(url, on_bad_row="substitute", cache_dir=tmp_path / "cache" if cached else None)
    store.upload(tmp_path / "1", f"replaced{cached}")
    with pytest.raises(OSError, match="was changed or deleted while in use"):
        list(loader)
    assert epoch_of(url)[0] == epoch_of(tmp_path / "1")[0]


def test_a_warm_cache_hides_no_change_that_a_start_has_missed(store, tmp_path):
    write_clips(tmp_path / "in", count=300, frames=50)
    write_rows(tmp_path / "in/rows.jsonl", [{"path": f"{row:03}.wav"} for row in range(300)])
    url = store.upload(tmp_path / "in", "warm") + "/rows.jsonl"
    options = {"batch_size": 100, "cache_dir": tmp_path / "cache"}
    epoch_of(url, **options)
    shutil.copy(tmp_path / "in/000.wav", tmp_path / "in/002.wav")
    store.client.upload_file(tmp_path / "in/002.wav", "data", "warm/002.wav")
    with pytest.raises(OSError, match=r"002\.wav.*changed"):
        epoch_of(url, **options)
    assert epoch_of(url, **options) == epoch_of(tmp_path / "in/rows.jsonl", batch_size=100)


def test_a_bucket_that_may_not_be_listed(shardwave, store, uploaded):
    folder, _, clips = uploaded
    url = store.upload(folder, "corpus", "open")
    anonymous = {"AWS_NO_SIGN_REQUEST": "true"}
    np.testing.assert_array_equal(shardwave.array(f"{url}/rows.jsonl", 1, env=anonymous), clips[1])
    assert rows_in(shardwave, f"{url}/my tars/part-{{00..05}}.tar", env=anonymous) == 6
    for name in ("my tars/*.tar", "clips"):
        assert "cannot be listed" in shardwave.error("inspect", f"{url}/{name}", env=anonymous)


def test_a_listing_that_fails_is_tried_again_and_never_shortens_the_data(shardwave, store, uploaded, proxy):
    _, url, _ = uploaded
    faults = iter([503, "cut", "drop"])
    proxy.fault = lambda request: next(faults, None) if "list-type" in request.path else None
    assert rows_in(shardwave, f"{url}/clips") == 6
    assert next(faults, None) is None

    def answer(request: Request):
        return s3_error(500, "InternalError") if "list-type" in request.path else store.answer(request)

    proxy.answer = answer
    assert "500 InternalError" in shardwave.error("inspect", f"{url}/clips", env={"AWS_MAX_ATTEMPTS": "2"})
