"""Datasets in a real S3 server, which boto3 has filled."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from built import HAS_PACKAGE, package
from codec_runs import Run, noisy_tones
from codec_runs import write_clips as write_tones
from remote_data import describe, epoch_of, files_in, loader_of, plain, write_clips, write_memmap
from remote_servers import KEY_ID, SECRET


@pytest.fixture(scope="module")
def songs(store, shardwave, tmp_path_factory):
    """A prepared dataset's folder and URL."""
    folder = tmp_path_factory.mktemp("songs")
    write_clips(folder / "clips", count=24, frames=40_000)
    shardwave("prepare", folder / "clips", folder / "out", "--val-fraction", 0.2, "--shard-bytes", "500kB")
    return folder / "out", store.upload(folder / "out", "songs")


def assert_reads_alike(shardwave, local, url, *flags):
    assert shardwave.json("inspect", url, *flags) == shardwave.json("inspect", local, *flags) | {
        "source": url
    }
    assert shardwave.json("verify", url, "--deep", *flags) == shardwave.json(
        "verify", local, "--deep", *flags
    )


def staged(shardwave, source, folder, *flags):
    shardwave("stage", source, folder, "--nodes", 2, "--node-rank", 1, *flags)
    return {name: content for name, content in files_in(folder).items() if not name.startswith(".")}


@pytest.mark.parametrize("encoding", ["pcm16", "flac", "hdf5", "memmap"])
def test_prepared_data_reads_and_stages_as_in_its_folder(shardwave, store, tmp_path, encoding):
    clips = write_clips(tmp_path / "clips")
    local = tmp_path / "out"
    shardwave("prepare", tmp_path / "clips", local, "--encoding", encoding, "--val-fraction", 0.25)
    url = store.upload(local, encoding)
    assert set(shardwave.json("inspect", url)["splits"]) == {"train", "val"}
    assert_reads_alike(shardwave, local, url)
    row = int(shardwave.json("show", url + "/", "--row", 1, "--split", "val")["metas"]["path"][:3])
    np.testing.assert_array_equal(shardwave.array(f"{url}/dataset.json", 1, "--split", "val"), clips[row])
    assert staged(shardwave, url, tmp_path / "a") == staged(shardwave, local, tmp_path / "b")
    assert epoch_of(url, seconds=0.5, cache_dir=tmp_path / "cache") == epoch_of(local, seconds=0.5)


@pytest.mark.parametrize("name", ["vae.bin", "a b+c=d&e%20f#g?h@é*(1):~.bin"])
def test_a_memmap_with_any_key(shardwave, store, tmp_path, name):
    values = write_memmap(tmp_path / "in", name=name)
    url = store.upload(tmp_path / "in", f"day=1/set {len(name)}+ü")
    assert_reads_alike(shardwave, tmp_path / "in", url)
    np.testing.assert_array_equal(shardwave.array(url, 7, "--column", "vae"), values[7])
    assert staged(shardwave, url, tmp_path / "a")[name] == values[20:].tobytes()
    assert shardwave.json("stage", url, tmp_path / "a", "--nodes", 2, "--node-rank", 1)["was_reused"]
    assert epoch_of(url) == epoch_of(tmp_path / "in")


def test_a_trainers_config_a_npy_and_an_hdf5_file(shardwave, store, tmp_path):
    local = tmp_path / "in"
    values = write_memmap(local)
    config = {"dataset_dir": str(local), "vae_n_tokens_memmap": 100, "vae_dim": 4, "vae_use_float16": False}
    config |= {"train_vae_memmap_filename": "vae.bin", "train_metas_filename": "metas.jsonl"}
    (local / "config.json").write_text(json.dumps(config))
    np.save(local / "rows.npy", values)
    with h5py.File(local / "rows.h5", "w") as file:
        file.create_dataset("data", data=values.transpose(0, 2, 1), compression="gzip")
    url = store.upload(local, "plain")
    for name in ("config.json", "rows.npy", "rows.h5"):
        assert_reads_alike(shardwave, local / name, f"{url}/{name}")
        share = staged(shardwave, local / name, tmp_path / f"{name}.a")
        assert staged(shardwave, f"{url}/{name}", tmp_path / f"{name}.b") == share
    share = staged(shardwave, f"{url}/rows.npy", tmp_path / "both", "--metas", f"{url}/metas.jsonl")
    assert json.loads(share["metas.jsonl"].splitlines()[0]) == {"text": "clip 20"}

    (local / "vae.bin").unlink()
    assert "taken from beside it" in shardwave("verify", f"{url}/config.json", "--deep").stderr


def test_overlays_in_the_store_and_on_it(shardwave, store, songs, tmp_path):
    local, url = songs

    def heads(dataset, rows):
        return [dataset[row]["audio"][0, :5] for row in rows]

    (tmp_path / "songs").symlink_to(local)
    package().add_column(tmp_path / "songs", tmp_path / "heads", "head", heads)
    expected = epoch_of(tmp_path / "heads", seconds=1, whole_columns="head")
    overlay = store.upload(tmp_path / "heads", "heads")
    assert_reads_alike(shardwave, tmp_path / "heads", overlay)
    assert epoch_of(overlay, seconds=1, whole_columns="head") == expected
    assert staged(shardwave, overlay, tmp_path / "a") == staged(shardwave, tmp_path / "heads", tmp_path / "b")

    package().add_column(url, tmp_path / "near", "head", heads)
    assert json.loads((tmp_path / "near" / "dataset.json").read_text())["parent"]["source"] == url
    assert epoch_of(tmp_path / "near", seconds=1, whole_columns="head") == expected


def test_a_file_for_each_row(shardwave, store, tmp_path):
    clips = write_clips(tmp_path / "in", count=4)
    describe(
        tmp_path / "in",
        splits={"train": {"rows": 4, "columns": {"audio": {"storage": "files", "pattern": "{row:03}.wav"}}}},
    )
    url = store.upload(tmp_path / "in", "files")
    assert_reads_alike(shardwave, tmp_path / "in", url)
    np.testing.assert_array_equal(shardwave.array(url, 2), clips[2])


def test_a_loader_resumes_across_folder_and_store(songs):
    local, url = songs
    batches, _ = epoch_of(local, seconds=1)
    first = loader_of(local, seconds=1)
    next(iter(first))
    second = loader_of(url, seconds=1)
    second.load_state_dict(first.state_dict())
    assert [plain(batch) for batch in second] == batches[1:]


@pytest.mark.skipif(not HAS_PACKAGE, reason="dump_batches is built with the Python package")
def test_the_cpp_loader(shardwave, songs, tmp_path):
    program = shardwave.path.parents[1] / "tests" / "bin" / "dump_batches"
    options = json.dumps({"batch_size": 3, "seconds": 1, "cache_dir": str(tmp_path)})
    local, remote = (subprocess.check_output([program, options, "8", source]) for source in songs)
    assert local == remote


def test_a_warm_cache_asks_only_for_versions(store, songs, serve, tmp_path, monkeypatch):
    _, url = songs
    proxy = serve(store.answer)
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    cold = epoch_of(url, seconds=4, text_fields="path", cache_dir=tmp_path)
    proxy.requests.clear()
    options = {"batch_size": 4, "seed": 3, "seconds": 4, "text_fields": "path", "cache_dir": str(tmp_path)}
    script = f"import shardwave; list(shardwave.Loader({url!r}, **{options!r}))"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert {request.headers["range"] for request in proxy.requests if ".json" not in request.path} == {
        "bytes=0-0"
    }
    assert cold == epoch_of(url, seconds=4, text_fields="path", cache_dir=tmp_path)


def test_dropped_connections_and_503s_change_nothing(shardwave, store, songs, serve, certificate, tmp_path):
    local, url = songs
    proxy = serve(store.answer, certificate)
    faults = [503, None, None, "drop", None, "cut", None, None, "cut headers", None, None]
    proxy.fault = lambda request: faults[request.number % len(faults)]
    env = {"AWS_ENDPOINT_URL_S3": proxy.url, "AWS_CA_BUNDLE": str(certificate)}
    env["SHARDWAVE_INDEX_DIR"] = str(tmp_path / "index")
    assert shardwave.json("verify", url, "--deep", env=env) == shardwave.json("verify", local, "--deep")
    assert len(proxy.requests) > 2 * len(faults)

    proxy.requests.clear()
    proxy.fault = lambda request: 503
    message = shardwave.error("inspect", url, env=env | {"AWS_MAX_ATTEMPTS": "3"})
    assert "in 3 attempts: the server answers 503 SlowDown" in message
    assert len(proxy.requests) == 3


@pytest.mark.parametrize("cached", [False, True])
def test_a_shard_that_is_replaced_ends_the_run(shardwave, store, tmp_path, cached):
    for seed in (0, 1):
        write_clips(tmp_path / f"clips{seed}", count=8, frames=40_000, seed=seed)
        shardwave("prepare", tmp_path / f"clips{seed}", tmp_path / f"out{seed}")
    url = store.upload(tmp_path / "out0", f"changing{cached}")
    options = {"seconds": 1, "on_bad_row": "substitute", "cache_dir": tmp_path / "cache" if cached else None}
    loader = loader_of(url, **options)
    store.upload(tmp_path / "out1", f"changing{cached}")
    with pytest.raises(OSError, match="was changed or deleted while in use"):
        list(loader)
    assert epoch_of(url, **options) == epoch_of(tmp_path / "out1", seconds=1, on_bad_row="substitute")


def test_verify_names_a_lost_shard(shardwave, store, songs):
    local, _ = songs
    url = store.upload(local, "lossy")
    shard = json.loads((local / "dataset.json").read_text())["splits"]["train"]["columns"]["audio"]["shards"][
        1
    ]
    store.client.delete_object(Bucket="data", Key=f"lossy/{shard['path']}")
    (finding,) = shardwave.json("verify", url, check=False)["findings"]
    assert finding["file"] == f"{url}/{shard['path']}"
    assert finding["finding"].endswith("is missing")


def test_credentials_are_checked_and_come_from_the_files(shardwave, store, songs, tmp_path, monkeypatch):
    local, url = songs
    message = shardwave.error("inspect", url, env={"AWS_SECRET_ACCESS_KEY": "not-the-secret"})
    assert "403 SignatureDoesNotMatch" in message
    assert "not-the-secret" not in message
    assert KEY_ID not in message
    assert "no such file or folder" in shardwave.error("inspect", url + "x")

    public = store.upload(local, "songs", "open")
    shardwave(
        "verify", public, env={"AWS_SECRET_ACCESS_KEY": "not-the-secret", "AWS_NO_SIGN_REQUEST": "true"}
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    shardwave("verify", public)
    shardwave("verify", f"{store.url}/open/songs")
    assert "the request was anonymous" in shardwave.error("inspect", url)

    (tmp_path / "keys").write_text(
        f"[work]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    )
    shardwave(
        "verify", url, env={"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"), "AWS_PROFILE": "work"}
    )


@pytest.mark.trainer
def test_a_run_moves_between_store_and_folder_and_keeps_no_secret(shardwave, store, tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / "index"))
    write_tones(tmp_path / "clips", [noisy_tones(seed, 700) for seed in range(13)])
    shardwave("prepare", tmp_path / "clips", tmp_path / "out", "--val-fraction", 0.2)
    url = store.upload(tmp_path / "out", "tones")
    whole = Run(shardwave, tmp_path / "out", tmp_path / "whole")
    whole.train()
    moved = Run(shardwave, url, tmp_path / "moved")
    result = moved.train("train.steps=2", f"data.cache_dir={tmp_path / 'cache'}")
    assert json.loads((moved.folder / "config.json").read_text())["data"]["source"] == url
    written = {"log": (result.stdout + result.stderr).encode()} | files_in(tmp_path)
    assert [
        name for name, data in written.items() if SECRET.encode() in data or KEY_ID.encode() in data
    ] == []
    moved.train(f"data.source={tmp_path / 'out'}")
    for name, values in whole.tensors("model").items():
        np.testing.assert_array_equal(moved.tensors("model")[name], values)

    refused = Run(shardwave, f"s3://{KEY_ID}:{SECRET}@data/tones", tmp_path / "refused")
    assert SECRET not in refused.error()
    assert not refused.folder.exists()
    assert "only read" in whole.error("run.dir=s3://data/run")
