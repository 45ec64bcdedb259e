"""The audio and arrays of Parquet and Arrow files, against what was written."""

import os

import numpy as np
import pyarrow as pa
import pytest
from built import package
from hub_files import AUDIO, HUB_LAYOUTS, RATE_HZ, decoded, embedded, encoded, noise, with_features, write

PLAIN = {"use_dictionary": False}
WRITERS = {
    **{name: ("parquet", options) for name, options in HUB_LAYOUTS.items()},
    "second version": (
        "parquet",
        PLAIN | {"data_page_version": "2.0", "write_batch_size": 2, "data_page_size": 9000},
    ),
    "overflowing dictionary": ("parquet", {"write_batch_size": 3, "dictionary_pagesize_limit": 50_000}),
    **{codec: ("parquet", {"compression": codec, "row_group_size": 5}) for codec in ("zstd", "gzip", "lz4")},
    "stream": ("arrow", {"row_group_size": 5}),
    "file": ("feather", {}),
    "zstd stream": ("arrow", {"compression": "zstd", "row_group_size": 5}),
    "lz4 file": ("feather", {"compression": "lz4"}),
}
DELTAS = {
    name: ("parquet", PLAIN | {"column_encoding": {"audio.bytes": name}})
    for name in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
}


def varied_clips(seed):
    """From those that Snappy leaves alone to those that are all copies, also of their neighbours."""
    rng = np.random.default_rng(seed)
    clips = []
    for i in range(12):
        samples = noise((seed, i), int(rng.choice([300, 9000, 70_000])), int(rng.choice([1, 40, 20_000])))
        samples[rng.integers(200) : rng.integers(200, len(samples))] *= rng.integers(2, dtype=np.int16)
        clips.append(encoded(samples, str(rng.choice(["WAV", "FLAC"]))))
    return [*clips, clips[3]]


@pytest.mark.parametrize(("seed", "writer"), list(enumerate(WRITERS | DELTAS)))
def test_embedded_clips_and_their_crops(shardwave, tmp_path, seed, writer):
    suffix, options = (WRITERS | DELTAS)[writer]
    clips = varied_clips(seed)
    path = write(tmp_path / f"a.{suffix}", pa.table({"audio": embedded(clips)}), **options)
    np.testing.assert_array_equal(shardwave.array(path, 5), decoded(clips[5]))
    dataset, rng = package().Dataset(path), np.random.default_rng(seed)
    for row, clip in enumerate(clips):
        expected = decoded(clip)
        assert dataset.metas(row) == {"audio": {"path": f"{row}.clip"}}
        np.testing.assert_array_equal(dataset.read(row), expected)
        first, end = sorted(rng.choice(expected.shape[1], 2, replace=False))
        crop = dataset.read(row, offset=first / RATE_HZ, seconds=(end - first) / RATE_HZ)
        np.testing.assert_array_equal(crop, expected[:, first:end])


@pytest.mark.parametrize("encoding", ["keep", "auto"])
def test_prepare_takes_just_each_clip(shardwave, tmp_path, encoding):
    clips = varied_clips(0)
    path = write(tmp_path / "a.parquet", pa.table({"audio": embedded(clips), "text": list("abcdefghijklm")}))
    shardwave("prepare", path, tmp_path / "out", "--encoding", encoding)
    for row in (0, 7):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "out", row), decoded(clips[row]))
    if encoding == "keep":
        assert sum(file.stat().st_size for file in (tmp_path / "out").glob("*.shard")) < 1.1 * sum(
            map(len, clips)
        )


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [("parquet", pa.binary()), ("arrow", pa.large_binary()), ("feather", pa.binary_view())],
)
def test_plain_bytes_are_audio_by_their_content(shardwave, tmp_path, suffix, kind):
    clips = [encoded(noise(row)) for row in range(3)]
    cover = b"\x89PNG\r\n\x1a\n" + bytes(3000)
    table = pa.table(
        {
            "data": pa.array(clips, kind),
            "cover": [cover + bytes([i]) for i in range(3)],
            "key": [b"a", b"b", b"c"],
        }
    )
    path = write(tmp_path / f"a.{suffix}", table)
    np.testing.assert_array_equal(shardwave.array(path, 2), decoded(clips[2]))
    assert shardwave.array(path, 1, "--column", "cover").tobytes() == cover + b"\1"
    assert shardwave.json("show", path, "--row", 1)["metas"] == {"key": "b"}


def test_several_audio_columns_keep_their_names(shardwave, tmp_path):
    clips = {name: [encoded(noise(seed))] for seed, name in enumerate(["noisy", "clean"])}
    lists = pa.array([embedded(clips["clean"]).to_pylist()])
    table = pa.table({name: embedded(own) for name, own in clips.items()} | {"takes": lists})
    path = write(tmp_path / "a.parquet", with_features(table, takes={"_type": "List", "feature": AUDIO}))
    for name, own in clips.items():
        np.testing.assert_array_equal(shardwave.array(path, 0, "--column", name), decoded(own[0]))
    result = shardwave("show", path, "--row", 0, "--column", "audio", check=False)
    assert "noisy, clean" in result.stderr
    assert "'takes' is left out" in result.stderr


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_bad_clip_is_a_bad_row(shardwave, tmp_path, suffix):
    good = encoded(noise(0))
    rows = [{"bytes": b"no audio"}, None, {"bytes": good}, {"bytes": None}]
    path = write(tmp_path / f"a.{suffix}", pa.table({"audio": rows}))
    np.testing.assert_array_equal(shardwave.array(path, 2), decoded(good))
    for row, finding in [(0, "its 'audio'"), (1, "has no bytes"), (3, "has no bytes")]:
        message = shardwave.error("show", path, "--row", row, "-o", tmp_path / "a.npy")
        assert f"a.{suffix} (row {row}): {finding}" in message


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_shard_of_nulls_costs_only_its_rows(shardwave, tmp_path, suffix):
    clip = encoded(noise(0))
    audio = embedded([clip])
    write(tmp_path / f"0.{suffix}", pa.table({"audio": pa.nulls(2, audio.type)}))
    write(tmp_path / f"1.{suffix}", pa.table({"audio": audio}))
    np.testing.assert_array_equal(shardwave.array(tmp_path, 2), decoded(clip))
    assert "(row 1): has no bytes" in shardwave.error("show", tmp_path, "--row", 1, "-o", tmp_path / "a.npy")


def test_a_damaged_page_costs_only_its_rows(shardwave, tmp_path):
    clips = [encoded(noise(row, 4000)) for row in range(4)]
    table = with_features(pa.table({"audio": embedded(clips)}), audio=AUDIO)
    path = write(tmp_path / "a.parquet", table, row_group_size=2, compression="gzip")
    damaged = bytearray(path.read_bytes())
    damaged[500] ^= 0xFF
    path.write_bytes(damaged)
    assert "does not decompress" in shardwave.error("show", path, "--row", 1, "-o", tmp_path / "a.npy")
    np.testing.assert_array_equal(shardwave.array(path, 2), decoded(clips[2]))


@pytest.mark.parametrize("in_struct", [False, True])
def test_paths_and_their_times(shardwave, tmp_path, in_struct):
    clip = encoded(noise(0, RATE_HZ))
    (tmp_path / "long.flac").write_bytes(clip)
    audio = embedded([None]).to_pylist()[0] | {"path": "long.flac"} if in_struct else "long.flac"
    kind = embedded([]).type if in_struct else pa.string()
    table = pa.table({"audio": pa.array([audio], kind), "start": [0.25], "end": [0.5]})
    path = write(tmp_path / "a.parquet", with_features(table, audio=AUDIO))
    np.testing.assert_array_equal(shardwave.array(path, 0), decoded(clip)[:, 4000:8000])


def test_times_do_not_cut_embedded_clips(shardwave, tmp_path):
    clip = encoded(noise(0, RATE_HZ))
    path = write(
        tmp_path / "a.parquet", pa.table({"audio": embedded([clip]), "start": [0.25], "end": [1.25]})
    )
    np.testing.assert_array_equal(shardwave.array(path, 0), decoded(clip))
    assert "--offset-field" in shardwave.error("inspect", path, "--offset-field", "start", status=2)


def nested_lists(arrays):
    kind = pa.from_numpy_dtype(arrays[0].dtype)
    for _ in range(arrays[0].ndim):
        kind = pa.list_(kind)
    return pa.array([array.tolist() for array in arrays], kind)


NUMBERS = {
    "deltas": ("parquet", PLAIN | {"column_encoding": {"tokens.list.element": "DELTA_BINARY_PACKED"}}),
    "split": (
        "parquet",
        PLAIN | {"column_encoding": {"latents.list.element.list.element": "BYTE_STREAM_SPLIT"}},
    ),
    "short pages": (
        "parquet",
        {"write_batch_size": 100, "data_page_size": 300, "dictionary_pagesize_limit": 900},
    ),
}


@pytest.mark.parametrize(("seed", "writer"), list(enumerate(WRITERS | NUMBERS)))
def test_lists_of_numbers_are_arrays(shardwave, tmp_path, seed, writer):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(200, 900, 8), 1]
    columns = {
        "tokens": [rng.integers(-3, 1024, n).repeat(rng.choice([1, 9])) for n in lengths],
        "codes": [rng.integers(0, 300, (2, n)).astype(np.uint16) for n in lengths],
        "latents": [rng.standard_normal((n, 3)).astype(["f2", "f4", "f8"][seed % 3]) for n in lengths],
    }
    suffix, options = (WRITERS | NUMBERS)[writer]
    path = write(
        tmp_path / f"a.{suffix}",
        pa.table({name: nested_lists(own) for name, own in columns.items()}),
        **options,
    )
    np.testing.assert_array_equal(
        shardwave.array(path, 6, "--column", "codes"), columns["codes"][6], strict=True
    )
    dataset = package().Dataset(path)
    for name, arrays in columns.items():
        for row, array in enumerate(arrays):
            np.testing.assert_array_equal(dataset.read(row, name), array, strict=True)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_lists_that_are_no_arrays(shardwave, tmp_path, suffix):
    line = list(range(400))
    table = pa.table(
        {
            "long": [[line, line], [line, line[1:]], [line, [None, *line[1:]]], None],
            "short": [[1, 2], [3], [], [4]],
            "holes": [[1], [None], [2], [3]],
        }
    )
    path = write(tmp_path / f"a.{suffix}", table)
    saving = ("--column", "long", "-o", tmp_path / "a.npy")
    assert "lists of several lengths" in shardwave.error("show", path, "--row", 1, *saving)
    assert "nulls among its numbers" in shardwave.error("show", path, "--row", 2, *saving)
    assert shardwave.array(path, 3, "--column", "long").shape == (0, 0)
    assert shardwave.array(path, 0, "--column", "short").tolist() == [1, 2]
    assert shardwave.json("show", path, "--row", 0)["metas"] == {"short": [1, 2], "holes": [1]}
    assert "no column 'holes'" in shardwave.error("show", path, "--row", 0, "--column", "holes", status=2)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize(("dtype", "shape"), [("f4", (4000,)), ("f8", (2, 4000)), ("i2", (4000, 2))])
def test_lists_of_samples_are_audio(shardwave, tmp_path, suffix, dtype, shape):
    wholes = [noise(row, shape) for row in range(2)]
    arrays = nested_lists([whole if dtype == "i2" else (whole / 32768).astype(dtype) for whole in wholes])
    rates = pa.array([8000, 16_000])
    columns = {"audio": pa.StructArray.from_arrays([arrays, rates], ["array", "sampling_rate"])}
    path = write(
        tmp_path / f"a.{suffix}", pa.table({"waveform": arrays, "sr": rates} if dtype == "f8" else columns)
    )
    expected = np.atleast_2d(wholes[1].T if dtype == "i2" else wholes[1]) / 32768
    np.testing.assert_array_equal(shardwave.array(path, 1), expected)
    np.testing.assert_array_equal(
        shardwave.array(path, 1, "--offset", 0.125, "--seconds", 0.0625), expected[:, 2000:3000]
    )
    assert package().Dataset(path).audio_format(0).sample_rate == 8000


def test_a_rewritten_file_is_indexed_again(shardwave, tmp_path):
    for seed in range(2):
        clip = encoded(noise(seed), "WAV")
        path = write(
            tmp_path / "a.parquet",
            pa.table({"audio": embedded([clip])}),
            compression="none",
            write_statistics=False,
        )
        os.utime(path, (seed, seed))
        np.testing.assert_array_equal(shardwave.array(tmp_path, 0), decoded(clip))


def test_files_with_other_columns_are_refused(shardwave, tmp_path):
    write(tmp_path / "0.parquet", pa.table({"audio": embedded([encoded(noise(0))])}))
    write(tmp_path / "1.parquet", pa.table({"speaker": ["a"]}))
    assert "1.parquet: lacks the largest file's column 'audio'" in shardwave.error("inspect", tmp_path)
