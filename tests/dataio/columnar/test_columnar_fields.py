"""The fields of Parquet and Arrow files, against pyarrow."""

import datetime
import decimal
import math
import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import package
from hub_files import write

SCALARS = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): lambda rng: rng.randint(-128, 127),
    pa.uint16(): lambda rng: rng.randrange(2**16),
    pa.int32(): lambda rng: rng.randint(-5, 5),
    pa.uint32(): lambda rng: rng.randrange(2**32),
    pa.int64(): lambda rng: rng.randrange(-(2**63), 2**63),
    pa.uint64(): lambda rng: rng.randrange(2**64),
    pa.float16(): lambda rng: rng.randint(-64, 64) / 8,
    pa.float32(): lambda rng: rng.gauss(0, 1),
    pa.float64(): lambda rng: rng.gauss(0, 1e9),
    pa.string(): lambda rng: rng.choice(["", "007", "é\n", "語"]) * rng.randrange(9),
    pa.large_string(): lambda rng: f"common start {rng.randrange(99)}",
    pa.string_view(): lambda rng: "v" * rng.randrange(30),
    pa.binary(3): lambda rng: rng.choice([b"abc", b"a\xffc"]),
    pa.decimal128(9, 2): lambda rng: decimal.Decimal(rng.randint(-(10**8), 10**8)) / 100,
    pa.date32(): lambda rng: datetime.date.fromordinal(rng.randint(700_000, 750_000)),
    pa.time64("us"): lambda rng: datetime.time(rng.randrange(24), 5, 6, rng.choice([0, 17])),
    pa.timestamp("us"): lambda rng: datetime.datetime(
        rng.randint(1900, 2100), 2, 3, 4, 5, 6, rng.choice([0, 8])
    ),
    pa.null(): lambda rng: None,
}
WRITERS = [
    ("parquet", {}),
    ("parquet", {"compression": "zstd", "data_page_version": "2.0", "use_dictionary": False}),
    (
        "parquet",
        {"compression": "gzip", "data_page_size": 64, "write_batch_size": 7, "write_page_checksum": True},
    ),
    ("parquet", {"compression": "lz4", "dictionary_pagesize_limit": 40, "write_batch_size": 5}),
    (
        "parquet",
        {"compression": "none", "use_compliant_nested_type": False, "store_decimal_as_integer": True},
    ),
    ("arrow", {}),
    ("arrow", {"compression": "zstd"}),
    ("feather", {"compression": "lz4"}),
]


def random_type(rng, depth=0):
    shape = rng.randrange(8) if depth < 3 else 7
    if shape < 2:
        return rng.choice([pa.list_, pa.large_list])(random_type(rng, depth + 1))
    if shape == 2:
        return pa.struct({f"m{i}": random_type(rng, depth + 1) for i in range(rng.randint(1, 3))})
    if shape == 3:
        return pa.map_(pa.string(), random_type(rng, depth + 1))
    # pyarrow cannot write views within other types to Parquet.
    return rng.choice([kind for kind in SCALARS if depth == 0 or kind != pa.string_view()])


def random_value(rng, kind):
    if rng.random() < 0.15:
        return None
    if pa.types.is_map(kind):
        return [(f"k{i}", random_value(rng, kind.item_type)) for i in range(rng.randrange(3))]
    if pa.types.is_struct(kind):
        return {member.name: random_value(rng, member.type) for member in kind}
    if pa.types.is_nested(kind):
        return [random_value(rng, kind.value_type) for _ in range(rng.randrange(4))]
    return SCALARS[kind](rng)


def as_field(value):
    match value:
        case dict():
            return {name: as_field(member) for name, member in value.items()}
        case list():
            return [as_field(item) for item in value]
        case bytes():
            return value.decode(errors="backslashreplace")
        case decimal.Decimal():
            return pytest.approx(float(value), rel=1e-15)
        case datetime.date() | datetime.time():
            return value.isoformat()
    return value


def check_fields(shardwave, path, table):
    expected = as_field(table.to_pylist(maps_as_pydicts="strict"))
    last = len(expected) - 1
    assert shardwave.json("show", path, "--row", last, "--path-field", "none")["metas"] == expected[last]
    dataset = package().Dataset(path, path_field="none")
    assert [dataset.metas(row) for row in range(len(dataset))] == expected


@pytest.mark.parametrize("seed", range(3 * len(WRITERS)))
def test_random_tables_match_pyarrow(shardwave, tmp_path, seed):
    rng = random.Random(seed)
    kinds = [random_type(rng) for _ in range(14)]
    table = pa.table(
        {
            f"c{i}": pa.array([random_value(rng, kind) for _ in range(60)], kind)
            for i, kind in enumerate(kinds)
        }
    )
    suffix, options = WRITERS[seed % len(WRITERS)]
    check_fields(
        shardwave,
        write(tmp_path / f"a.{suffix}", table, row_group_size=rng.choice([13, 99]), **options),
        table,
    )


def test_the_other_encodings_of_parquet(shardwave, tmp_path):
    rng = random.Random(0)
    encodings = [
        (pa.int32(), "DELTA_BINARY_PACKED"),
        (pa.int64(), "DELTA_BINARY_PACKED"),
        (pa.string(), "DELTA_LENGTH_BYTE_ARRAY"),
        (pa.large_string(), "DELTA_BYTE_ARRAY"),
        (pa.binary(3), "DELTA_BYTE_ARRAY"),
        (pa.float64(), "BYTE_STREAM_SPLIT"),
        (pa.bool_(), "RLE"),
    ]
    table = pa.table(
        {
            str(i): pa.array([random_value(rng, kind) for _ in range(700)], kind)
            for i, (kind, _) in enumerate(encodings)
        }
    )
    chosen = {str(i): name for i, (_, name) in enumerate(encodings)}
    check_fields(
        shardwave, write(tmp_path / "a.parquet", table, use_dictionary=False, column_encoding=chosen), table
    )


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "feather"])
def test_categories_and_lists_of_one_length(shardwave, tmp_path, suffix):
    table = pa.table(
        {
            "kind": pa.array(["dog", None, "rain", "dog"]).dictionary_encode(),
            "pair": pa.array([["a", "b"], ["c", None], ["e", "f"], ["g", "h"]], pa.list_(pa.string(), 2)),
        }
    )
    check_fields(shardwave, write(tmp_path / f"a.{suffix}", table, row_group_size=3), table)


def test_zones_ids_and_numbers_that_are_not_finite(tmp_path):
    name = uuid.UUID(int=0x0123456789ABCDEF0123456789ABCDEF)
    moment = pa.array([1_500], pa.timestamp("ms", "Europe/Paris"))
    table = pa.table({"at": moment, "id": pa.array([name.bytes], pa.uuid()), "score": [math.inf]})
    row = package().Dataset(write(tmp_path / "a.parquet", table)).metas(0)
    assert row == {"at": "1970-01-01T00:00:01.500Z", "id": str(name), "score": math.inf}


def test_the_files_of_other_writers_match_pyarrow(shardwave, corpus):
    files = sorted((corpus / "parquet").glob("*.parquet"))
    assert files
    for file in files:
        check_fields(shardwave, file, pq.read_table(file))


def test_files_with_other_fields_join(shardwave, tmp_path):
    write(tmp_path / "0.parquet", pa.table({"a": [1], "b": ["x"]}))
    write(tmp_path / "1.parquet", pa.table({"a": pa.array([], pa.int64())}))
    write(tmp_path / "2.parquet", pa.table({"c": [0.5], "a": [2]}))
    rows = [shardwave.json("show", tmp_path, "--row", row)["metas"] for row in range(2)]
    assert rows == [{"a": 1, "b": "x"}, {"c": 0.5, "a": 2}]


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "feather"])
def test_a_file_that_is_cut_short_says_so(shardwave, tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", pa.table({"n": range(500)}))
    whole = path.read_bytes()
    for size in (0, 3, len(whole) // 2):
        path.write_bytes(whole[:size])
        assert f"a.{suffix}: is cut short or damaged" in shardwave.error("inspect", path)


def test_what_is_not_read_is_refused_with_its_cause(shardwave, tmp_path):
    brotli = write(tmp_path / "a.parquet", pa.table({"n": [1]}), compression="brotli")
    assert "has Brotli compression" in shardwave.error("inspect", brotli)
    runs = pa.RunEndEncodedArray.from_arrays([2], ["a"])
    assert "runs" in shardwave.error("inspect", write(tmp_path / "b.arrow", pa.table({"r": runs})))
    (tmp_path / "c.parquet").write_bytes(b"PARE" + bytes(30) + b"PARE")
    assert "has encryption" in shardwave.error("inspect", tmp_path / "c.parquet")
    (tmp_path / "d.parquet").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in shardwave.error("inspect", tmp_path / "d.parquet")
    assert "holds no rows" in shardwave.error(
        "inspect", write(tmp_path / "e.parquet", pa.table({"n": [1]})[:0])
    )


def test_fields_may_not_grow_without_bound(shardwave, tmp_path):
    repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 5000, pa.int8()), ["a" * 10_000])
    path = write(tmp_path / "a.parquet", pa.table({"note": repeated}), write_statistics=False)
    assert "times its own size" in shardwave.error("inspect", path)


def test_a_page_is_held_to_its_checksum(shardwave, tmp_path):
    path = write(
        tmp_path / "a.parquet", pa.table({"w": ["needle"]}), compression="none", write_page_checksum=True
    )
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
    assert "does not match its checksum" in shardwave.error("inspect", path)
