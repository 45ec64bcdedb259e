"""Datasets at hf://, on a hub of the tests' own."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from built import package
from remote_data import epoch_of, files_in, loader_of, plain, write_clips
from remote_hub import TOKEN
from remote_sources import NAMES, assert_same_source, rows_in, write_corpus, write_rows

URL = "hf://datasets/me/clips"


@pytest.fixture
def clips(hub, tmp_path):
    samples = write_corpus(tmp_path / "in")
    hub.push("me/clips", tmp_path / "in")
    return samples


def test_the_hubs_own_client_reads_this_hub(hub, clips, tmp_path):
    hub.private.add("me/clips")
    commit = hub.push("me/clips", tmp_path / "in", "refs/convert/parquet")
    script = """if True:
        import sys
        import huggingface_hub as hf
        revision = "refs/convert/parquet"
        assert hf.dataset_info("me/clips", revision=revision, expand=["sha"]).sha == sys.argv[1]
        for f in hf.list_repo_files("me/clips", repo_type="dataset", revision=revision):
            hf.hf_hub_download("me/clips", f, repo_type="dataset", revision=revision, local_dir=sys.argv[2])
        with hf.HfFileSystem().open(f"hf://datasets/me/clips@{revision}/clips/a.wav", block_size=9) as file:
            file.seek(8)
            assert file.read(4) == b"WAVE"
        assert not hf.repo_exists("me/clips", repo_type="dataset", token=False)
        assert not hf.revision_exists("me/clips", "nothing", repo_type="dataset")
    """
    env = os.environ | {"HF_TOKEN": TOKEN, "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    subprocess.run([sys.executable, "-c", script, commit, tmp_path / "out"], env=env, check=True)
    downloaded = {name: data for name, data in files_in(tmp_path / "out").items() if name[0] != "."}
    assert downloaded == files_in(tmp_path / "in")


@pytest.mark.parametrize("name", ["clips", "rows.jsonl", "my tars", "my tars/part-0[1-4].tar"])
def test_each_form_reads_as_on_a_disk(shardwave, clips, tmp_path, name):
    assert_same_source(shardwave, tmp_path / "in" / name, f"{URL}/{name}")
    assert epoch_of(f"{URL}/{name}", cache_dir=tmp_path / "cache")[0] == epoch_of(tmp_path / "in" / name)[0]


def test_prepared_data_and_rows_that_name_the_hub(shardwave, hub, clips, tmp_path):
    shardwave("prepare", f"{URL}/rows.jsonl", tmp_path / "packed")
    hub.push("me/packed", tmp_path / "packed")
    assert epoch_of("hf://datasets/me/packed")[0] == epoch_of(tmp_path / "packed")[0]
    write_rows(tmp_path / "urls.jsonl", [{"path": f"{URL}@main/clips/{NAMES[1]}"}])
    np.testing.assert_array_equal(shardwave.array(tmp_path / "urls.jsonl", 0), clips[1])


def test_revisions(shardwave, hub, tmp_path):
    commits = {}
    for count, ref in enumerate(["main", "v1.0", "refs/convert/parquet", "refs/pr/3", "a/b"], 1):
        write_clips(tmp_path / str(count) / "x", count, frames=100)
        commits[count] = hub.push("me/clips", tmp_path / str(count), ref)
    revisions = ["", "@v1.0", "@refs/convert/parquet/x", "@refs/pr/3", "@a%2Fb/", f"@{commits[2]}"]
    assert [rows_in(shardwave, URL + revision) for revision in revisions] == [1, 2, 3, 4, 5, 2]


def test_a_job_stays_at_its_commit_until_it_is_indexed_again(shardwave, hub, tmp_path, monkeypatch, caplog):
    for seed in (0, 1, 2):
        write_clips(tmp_path / str(seed), count=8 + seed, frames=80_000, seed=seed)
    hub.push("me/clips", tmp_path / "2")
    assert rows_in(shardwave, URL) == 10
    first = hub.push("me/clips", tmp_path / "0")
    assert rows_in(shardwave, URL) == 8
    batches, _ = epoch_of(tmp_path / "0")
    stopped, running = loader_of(URL), loader_of(URL)
    next(iter(stopped))
    state = stopped.state_dict()

    second = hub.push("me/clips", tmp_path / "1")
    assert f"name it as {URL}@{second}" in shardwave("inspect", URL).stderr
    restarted = loader_of(URL)
    assert "has changed on the hub" in caplog.text
    restarted.load_state_dict(state)
    assert [plain(batch) for batch in restarted] == batches[1:]

    shardwave("index", URL)
    assert epoch_of(URL)[0] == epoch_of(tmp_path / "1")[0]
    assert [plain(batch) for batch in running] == batches
    assert running.state_dict()["sources"] == state["sources"]
    with pytest.raises(package().UsageError, match=f"{URL}@{first}"):
        loader_of(URL).load_state_dict(state)
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "on another node"))
    elsewhere = loader_of(f"{URL}@{first}")
    elsewhere.load_state_dict(state)
    assert [plain(batch) for batch in elsewhere] == batches[1:]


def test_a_forked_worker_reads_the_pinned_commit(shardwave, hub, clips, tmp_path):
    package()
    shardwave("index", f"{URL}/clips")
    write_corpus(tmp_path / "in", seed=1)
    hub.push("me/clips", tmp_path / "in")
    script = f"""if True:
        import os, numpy, shardwave
        dataset = shardwave.Dataset("{URL}/clips")
        if os.fork() == 0:
            numpy.save("row.npy", dataset[0]["audio"])
            os._exit(0)
        os.wait()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "row.npy"), clips[3])


def test_ranks_list_once_and_later_starts_not_at_all(shardwave, hub, clips, tmp_path):
    with ThreadPoolExecutor() as ranks:
        assert list(ranks.map(lambda _: rows_in(shardwave, f"{URL}/clips"), range(3))) == [6] * 3
    pages = hub.paths("/tree/")
    assert len(pages) == len(set(pages)) == 4
    hub.server.requests.clear()
    with loader_of(f"{URL}/clips"):
        assert len(hub.paths("/api/")) == 1
    commit = hub.refs["me/clips"]["main"]
    (note,) = tmp_path.glob(f"index/hub/*/{commit}")
    note.write_bytes(note.read_bytes().replace(b"a.wav", b"b.wav"))
    assert_same_source(shardwave, tmp_path / "in/clips", f"{URL}@{commit}/clips")


def test_a_redirect_is_kept_until_it_expires(hub, tmp_path):
    values = np.random.default_rng(0).random((40, 20_000), np.float32)
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/rows.npy", values)
    hub.push("me/clips", tmp_path / "in")
    dataset = package().Dataset(f"{URL}/rows.npy")
    (column,) = dataset.columns
    for expired in (0, 1):
        with ThreadPoolExecutor(8) as threads:
            rows = range(4 + 2 * expired, 40, 4)
            np.testing.assert_array_equal(
                [row[column] for row in threads.map(dataset.__getitem__, rows)], values[rows]
            )
        assert len(hub.paths("/resolve/")) == 1 + expired
        hub.signatures.clear()
    assert len(hub.network.requests) > 8


def test_rate_limits_are_waited_out(shardwave, hub, clips):
    hub.quota = (4, 1)
    np.testing.assert_array_equal(shardwave.array(f"{URL}/clips", 0), clips[3])
    assert len(hub.paths("/api/")) >= 5
    # Only requests that were under way together with the last of a window can be one too many.
    assert len(hub.paths("/api/")) == len(set(hub.paths("/api/")))
    hub.quota = (0, 4000)
    hub.windows.clear()
    assert "waits for an hour at most" in shardwave.error("inspect", URL)


def test_the_token_goes_to_the_hub_and_nowhere_else(shardwave, hub, clips, tmp_path, monkeypatch):
    hub.private.add("me/clips")
    hub.renamed["me/old"] = "me/clips"
    assert "set HF_TOKEN" in shardwave.error("inspect", URL)
    message = shardwave.error("inspect", URL, env={"HF_TOKEN": "hf_hush"})
    assert "check that the token is valid" in message
    assert "hush" not in message + shardwave.error("inspect", URL, env={"HF_TOKEN": "hush\nx"}, status=2)
    assert rows_in(shardwave, "hf://datasets/me/old/rows.jsonl", env={"HF_TOKEN": TOKEN}) == 6

    (tmp_path / "home").mkdir()
    (tmp_path / "home/token").write_text(TOKEN + "\n")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    _, state = epoch_of(f"{URL}/rows.jsonl", cache_dir=tmp_path / "cache")
    log = shardwave("prepare", f"{URL}/rows.jsonl", tmp_path / "packed")
    hub.network.answer = lambda request: (403, {}, request.path.encode())
    failure = shardwave.error("show", f"{URL}/clips", "--row", 0)
    assert "403" in failure
    written = files_in(tmp_path) | {"told": (json.dumps(state) + log.stdout + log.stderr + failure).encode()}
    secrets = [secret.encode() for secret in (TOKEN, *hub.signatures)]
    assert [name for name, data in written.items() if any(map(data.__contains__, secrets))] == ["home/token"]
    assert not [request for request in hub.network.requests if "authorization" in request.headers]


def test_mistakes_are_named(shardwave, hub, clips):
    assert "no such dataset" in shardwave.error("inspect", "hf://datasets/me/other")
    assert "no such revision" in shardwave.error("inspect", f"{URL}@v9")
    assert "no such file or folder" in shardwave.error("inspect", f"{URL}/nothing")
    for url in ("hf://me/clips", "hf://datasets/me", f"{URL}@", "hf://datasets/m e/clips"):
        assert "hf://datasets/OWNER/NAME" in shardwave.error("inspect", url, status=2)
    for url in ("hf://hush@datasets/me/clips", f"{URL}?token=hush"):
        assert "hush" not in shardwave.error("inspect", url, status=2)
    hub.gated.add("me/clips")
    assert "is gated" in shardwave.error("inspect", f"{URL}/clips")
    hub.server.answer = lambda request: (200, {}, b"<html>Log in to the network</html>")
    assert "check HF_ENDPOINT" in shardwave.error("inspect", URL)


@pytest.mark.parametrize("refuses", [False, True])
def test_a_long_wait_for_the_rate_limit_is_reported_once(shardwave, hub, clips, caplog, refuses):
    def answer(request):
        status, headers, body = hub.answer(request)
        if request.number > 0:
            return status, headers, body
        return 429 if refuses else status, headers | {"RateLimit": '"api";r=0;t=5'}, body

    hub.server.answer = answer
    if refuses:
        assert len(package().Dataset(f"{URL}/clips")) == 6
    told = caplog.text if refuses else shardwave("inspect", f"{URL}/clips").stderr
    assert told.count(f"s for the rate limit of {hub.url.removeprefix('http://')}; with HF_TOKEN") == 1
