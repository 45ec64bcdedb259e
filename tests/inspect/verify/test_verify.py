"""`verify` finds the faults that were planted, and no others; `prepare` takes its list."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
from small_datasets import memmaps, noise_folder, write_lines


def verify(shardwave, *arguments):
    result = shardwave("verify", *arguments, "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["findings"] else 0), result.stderr
    assert report["ok"] == (not report["findings"])
    return report


def faults(shardwave, *arguments):
    findings = verify(shardwave, *arguments)["findings"]
    return {(one["kind"], one["split"], one["row"], os.path.basename(one["file"])) for one in findings}


@pytest.mark.parametrize("encoding", ["pcm16", "flac"])
def test_any_flipped_byte_of_any_shard_is_found(shardwave, tmp_path, encoding):
    noise_folder(tmp_path, [300, 20_000, 300_000])
    manifest = write_lines(
        tmp_path / "m.jsonl", [{"path": f"00{row}.wav", "text": "words"} for row in range(3)]
    )
    out = tmp_path / "out"
    shardwave("prepare", manifest, out, "--encoding", encoding)
    assert verify(shardwave, out, "--deep")["checksummed_bytes"] > 500_000
    rng = np.random.default_rng(0)
    for shard in sorted(out.glob("*.shard")):
        whole = shard.read_bytes()
        cells_end = len(whole) - 32 - 3 * 40
        starts = np.frombuffer(whole[cells_end:-32], "<u8")[::5]
        # The last byte of a long row is one of its pieces' checksums.
        for at in [0, cells_end - 1, cells_end + 17, len(whole) - 1, *rng.integers(0, cells_end, 4)]:
            shard.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
            row = int(np.searchsorted(starts, at, "right")) - 1 if at < cells_end else None
            assert [fault[2:] for fault in faults(shardwave, out)] == [(row, shard.name)], at
        shard.write_bytes(whole)
    assert "no faults in 3 rows" in shardwave("verify", out).stdout


def test_every_lost_shard_is_named_with_its_rows(shardwave, tmp_path):
    out = tmp_path / "out"
    shardwave("prepare", noise_folder(tmp_path / "in", [4000] * 6), out, "--shard-bytes=16000")
    shards = sorted(out.glob("*.audio.shard"))
    shards[0].unlink()
    os.truncate(shards[2], 100)
    first, second = verify(shardwave, out)["findings"]
    assert (first["file"], first["finding"]) == (str(shards[0]), "the shard with rows 0 to 1 is missing")
    assert second["file"] == str(shards[2])
    assert "rows 4 to 5 has 100 bytes" in second["finding"]


def test_missing_and_cut_files_are_listed_and_prepare_leaves_them_out(shardwave, tmp_path):
    noise_folder(tmp_path, range(1000, 1006))
    manifest = write_lines(tmp_path / "m.jsonl", [{"path": f"00{row}.wav"} for row in range(6)])
    bad, out = tmp_path / "bad.jsonl", tmp_path / "out"
    assert verify(shardwave, manifest, "-o", bad)["ok"]
    shardwave("prepare", manifest, tmp_path / "all")
    assert shardwave.json("prepare", manifest, tmp_path / "all", "--exclude", bad)["was_up_to_date"]

    (tmp_path / "001.wav").unlink()
    os.truncate(tmp_path / "004.wav", 900)
    findings = verify(shardwave, manifest, "-o", bad)["findings"]
    assert [(one["row"], one["line"], one["kind"]) for one in findings] == [
        (1, 2, "unreadable"),
        (4, 5, "unreadable"),
    ]
    lines = [json.loads(line) for line in bad.read_text().splitlines()]
    assert all(f"00{line['row']}.wav" in line["finding"] and line["file"] == str(manifest) for line in lines)
    text = shardwave("verify", manifest, "--limit=1", check=False)
    assert f"train row 1, {manifest}:2: " in text.stdout
    assert "and 1 more" in text.stdout
    assert "2 faults found" in text.stderr

    assert shardwave.json("prepare", manifest, out, "--exclude", bad)["splits"]["train"]["rows"] == 4
    assert [shardwave.array(out, row).shape[1] for row in range(4)] == [1000, 1002, 1003, 1005]
    assert shardwave.json("prepare", manifest, out, "--exclude", bad)["was_up_to_date"]
    bad.write_text(bad.read_text() + "0\n")
    assert "other data" in shardwave.error("prepare", manifest, out, "--exclude", bad, status=2)
    write_lines(manifest, [{"path": f"00{row}.wav"} for row in reversed(range(6))])
    assert "bad.jsonl:1: was written for other data" in shardwave.error(
        "prepare", manifest, tmp_path / "new", "--exclude", bad
    )


def test_deep_finds_wrong_values_duplicates_and_leaks(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    vae, codec = rng.normal(size=(14, 700, 4)).astype("f2"), rng.integers(0, 64, (14, 175, 2)).astype("i4")
    vae[1, 600, 3], vae[2, 0, 0], vae[3], vae[11] = np.nan, -np.inf, 0, 0
    codec[4, 5, 1], codec[5, 0, 0], codec[0, 0, 0] = 64, -1, 63
    vae[8], codec[8], vae[12], codec[12] = vae[6], codec[6], vae[7], codec[7]
    vae[9] = vae[6]  # With other tokens, it is another row.
    splits = {"train": {"vae": vae[:10], "codec": codec[:10]}, "val": {"codec": codec[10:], "vae": vae[10:]}}
    memmaps(tmp_path, splits, {"vae": {"rate": 100}, "codec": {"rate": 25}})
    assert verify(shardwave, tmp_path)["ok"]
    deep = [tmp_path, "--deep", "--codebook-size=codec=64"]
    assert faults(shardwave, *deep, "-o", tmp_path / "bad") == {
        ("non-finite", "train", 1, "train_vae.bin"),
        ("non-finite", "train", 2, "train_vae.bin"),
        ("all-zero", "train", 3, "train_vae.bin"),
        ("all-zero", "val", 1, "val_vae.bin"),
        ("token-range", "train", 4, "train_codec.bin"),
        ("token-range", "train", 5, "train_codec.bin"),
        ("duplicate", "train", 8, "train_codec.bin"),
        ("leak", "train", 7, "train_codec.bin"),
    }
    text = shardwave("verify", *deep, check=False).stdout
    assert all(part in text for part in ["nan at [600, 3]", "64 at [5, 1]", "equals row 6", "row 2 of 'val'"])
    fewer = verify(shardwave, tmp_path, "--deep", "--ignore=leak,all-zero")
    assert (fewer["counts"], fewer["unchecked_tokens"]) == ({"non-finite": 2, "duplicate": 1}, ["codec"])

    result = shardwave.json("prepare", tmp_path, tmp_path / "out", "--exclude", tmp_path / "bad")
    assert {name: split["rows"] for name, split in result["splits"].items()} == {"train": 3, "val": 3}
    assert verify(shardwave, tmp_path / "out", *deep[1:])["ok"]
    (tmp_path / "bare").write_text("3\n")
    assert "which split" in shardwave.error(
        "prepare", tmp_path, tmp_path / "new", "--exclude", tmp_path / "bare"
    )


def test_columns_that_do_not_line_up(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"vae": rng.normal(size=(3, 200, 2)), "codec": rng.integers(0, 9, (3, 50))}
    timing = {"vae": {"rate": 100, "length_field": "frames"}, "codec": {"rate": 25, "length_field": "tokens"}}
    metas = [{"frames": 200, "tokens": 50}, {"frames": 103, "tokens": 25}, {"frames": 200, "tokens": 40}]
    memmaps(tmp_path, {"train": columns}, timing, metas)
    assert faults(shardwave, tmp_path) == {("misaligned", "train", 2, "train_codec.bin")}
    os.truncate(tmp_path / "train_vae.bin", columns["vae"][:2].nbytes)
    (finding,) = verify(shardwave, tmp_path)["findings"]
    assert "train_vae.bin" in finding["file"] + finding["finding"]


def test_declared_durations(shardwave, tmp_path):
    noise_folder(tmp_path, [8000] * 6)
    times = [{"duration": 1.04}, {"duration": 2}, {"duration": 0.5}, {"offset": 0, "duration": 0.5}]
    times += [{"offset": 0.75, "duration": 0.5}, {}]
    manifest = write_lines(
        tmp_path / "m.jsonl", [{"path": f"00{row}.wav", **time} for row, time in enumerate(times)]
    )
    assert verify(shardwave, manifest)["ok"]
    assert faults(shardwave, manifest, "--deep") == {
        ("duration", "train", row, "m.jsonl") for row in [1, 2, 4]
    }


def test_audio_is_compared_by_its_samples_and_its_recording(shardwave, tmp_path):
    noise_folder(tmp_path, [8000, 8000, 8000])
    soundfile.write(tmp_path / "copy.flac", soundfile.read(tmp_path / "000.wav", dtype="int16")[0], 8000)
    soundfile.write(tmp_path / "zero.wav", np.zeros(99), 8000)
    soundfile.write(tmp_path / "nan.wav", np.array([0, np.nan]), 8000, "FLOAT")
    noise_folder(tmp_path / "other", [8000], seed=1)
    shutil.copy(tmp_path / "002.wav", tmp_path / "other" / "renamed.wav")
    rows = [{"path": name} for name in ["000.wav", "copy.flac", "zero.wav", "nan.wav", "002.wav"]]
    train = write_lines(tmp_path / "train.jsonl", [*rows, {"path": "001.wav", "offset": 0, "duration": 0.5}])
    held_out = [{"path": "000.wav"}, {"path": "renamed.wav"}, {"path": "../001.wav", "offset": 0.5}]
    val = write_lines(tmp_path / "other" / "val.jsonl", held_out)
    assert faults(shardwave, train, "--deep", "--against", val) == {
        ("duplicate", "train", 1, "copy.flac"),
        ("all-zero", "train", 2, "zero.wav"),
        ("unreadable", "train", 3, "nan.wav"),
        ("leak", "train", 4, "002.wav"),
        ("leak", "train", 5, "001.wav"),
    }


def test_what_prepare_divides_and_cuts_is_sound(shardwave, tmp_path):
    noise_folder(tmp_path, [8000] * 12)
    manifest = write_lines(
        tmp_path / "m.jsonl", [{"path": f"{row:03}.wav", "start": 0, "end": 1} for row in range(12)]
    )
    shardwave("prepare", manifest, tmp_path / "out", "--segment-seconds=0.25", "--val-fraction=0.4")
    report = verify(shardwave, tmp_path / "out", "--deep")
    assert (report["ok"], report["rows"]) == (True, 48)


def test_a_blemish_is_noted_once_for_its_file_and_is_no_fault(shardwave, tmp_path):
    noise_folder(tmp_path, [32_000, 32_000])
    content = (tmp_path / "001.wav").read_bytes()
    (tmp_path / "001.wav").write_bytes(content[:40] + bytes(4) + content[44:])
    rows = [{"path": f"00{row // 2}.wav", "offset": row % 2 / 4, "duration": 0.25} for row in range(4)]
    manifest = write_lines(tmp_path / "m.jsonl", rows)
    report = verify(shardwave, manifest, "-o", tmp_path / "bad.jsonl")
    assert [(note["row"], os.path.basename(note["file"])) for note in report["blemishes"]] == [(2, "001.wav")]
    assert (report["ok"], report["listed_rows"], (tmp_path / "bad.jsonl").read_text()) == (True, 0, "")
    assert "001.wav: its header does not state its length" in shardwave("verify", manifest).stdout
    assert verify(shardwave, manifest, "--ignore", "blemish")["blemished_files"] == 0


@pytest.fixture
def busy_store(tmp_path):
    """Serves `tmp_path` on loopback, but once it `is_busy`, answers 429 for a late stretch of large files."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = tmp_path / self.path[1:]
            content = file.read_bytes() if file.is_file() else b""
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            is_busy = server.is_busy and len(content) > 1 << 20 and first <= len(content) * 3 // 4 <= last
            body = b"" if is_busy else content[first : last + 1]
            self.send_response_only(429 if is_busy else 206 if content else 404)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(content)}")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.is_busy = False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_failed_read_is_no_fault_of_the_data(shardwave, tmp_path, busy_store, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    noise_folder(tmp_path, [300, 4_000_000, 301])
    manifest = write_lines(tmp_path / "m.jsonl", [{"path": f"00{row}.wav"} for row in range(2)])
    shardwave("prepare", manifest, tmp_path / "out")
    url = f"http://127.0.0.1:{busy_store.server_port}/out"
    assert verify(shardwave, url)["ok"]
    busy_store.is_busy = True
    report = verify(shardwave, url, "--deep", "-o", tmp_path / "bad.jsonl")
    assert (report["faults"], report["failed_reads"], report["listed_rows"]) == (0, 1, 0)
    assert (tmp_path / "bad.jsonl").read_text() == ""
    result = shardwave("verify", url, "--deep", check=False)
    assert "the check is incomplete" in result.stderr
    assert "fault" not in result.stdout + result.stderr
    # A leak into rows that could not be read would go unseen.
    assert verify(shardwave, tmp_path / "002.wav", "--deep", "--against", url)["failed_reads"] == 1


def test_real_durations_that_are_twice_the_truth(shardwave, corpus):
    root = corpus / "manifests/nemo"
    manifest = root / "tests/data/asr/an4_train.json"
    rows = [json.loads(line) for line in manifest.read_text().splitlines()]
    wrong = [
        abs(soundfile.info(root / row["audio_filepath"]).duration - row["duration"]) > 0.05 for row in rows
    ]
    assert any(wrong)
    found = faults(shardwave, manifest, "--root", root, "--deep")
    assert found == {("duration", "train", row, manifest.name) for row in np.flatnonzero(wrong)}
