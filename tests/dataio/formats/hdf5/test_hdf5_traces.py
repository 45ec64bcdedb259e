"""HDF5 files with an array, or a part of one, for each row: SeisBench and STEAD."""

import csv

import h5py
import numpy as np
import pytest

RNG = np.random.default_rng(0)


def write(folder, arrays, rows, names=("waveforms.hdf5", "metadata.csv"), **data_format):
    with h5py.File(folder / names[0], "w") as file:
        for name, values in arrays.items():
            file[f"data/{name}"] = values
        for name, value in data_format.items():
            file[f"data_format/{name}"] = value
    with open(folder / names[1], "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / names[0]


def waveform(shardwave, path, *arguments, split="train"):
    return shardwave.json("inspect", path, *arguments)["splits"][split]["columns"]["waveform"]


@pytest.mark.parametrize(
    "index", ["2,:3,:40", "-1", "1,1:,5:-5", "0,2", " 3 , :2 , :999", "1,:,::1", "1,:,9:3"]
)
def test_a_bucket_is_indexed_as_numpy_would(shardwave, tmp_path, index):
    bucket = RNG.normal(size=(4, 3, 50))
    write(tmp_path, {"b": bucket}, [["trace_name"], [f"b${index}"]])
    parts = [
        slice(*(int(n) if n.strip() else None for n in part.split(":"))) if ":" in part else int(part)
        for part in index.split(",")
    ]
    np.testing.assert_array_equal(
        shardwave.array(tmp_path, 0), np.atleast_2d(bucket[tuple(parts)]), strict=True
    )


def test_the_field_split_divides_the_rows(shardwave, tmp_path):
    bucket = RNG.normal(size=(5, 3, 20))
    splits = ["train", "test", "Train", "", "train"]
    rows = [[f"b${i},:3,:{10 + i}", split, "x" * (i % 2)] for i, split in enumerate(splits)]
    path = write(tmp_path, {"b": bucket}, [["trace_name", "split", "note"], *rows], sampling_rate=20)
    summary = shardwave.json("inspect", path)["splits"]
    assert {name: split["rows"] for name, split in summary.items()} == {
        "train": 3,
        "test": 1,
        "unassigned": 1,
    }
    assert [split["fields"]["note"]["filled"] for split in summary.values()] == [0, 1, 1]
    column = summary["train"]["columns"]["waveform"]
    assert (column["shape"], column["rate"], column["time_axis"]) == ([3, None], 20, 1)
    np.testing.assert_array_equal(shardwave.array(path, 1), bucket[2, :, :12])
    np.testing.assert_array_equal(shardwave.array(path, 0, "--split=test"), bucket[1, :, :11])
    assert shardwave.json("show", path, "--row=2")["metas"]["trace_name"] == "b$4,:3,:14"
    assert shardwave.json("inspect", path, "--max-samples=2")["splits"]["train"]["rows"] == 2


@pytest.mark.parametrize(("stated", "own"), [("Z", ""), ("ZNE", "Z")])
def test_one_component_is_not_padded_to_three(shardwave, tmp_path, stated, own):
    rows = [["trace_name", "trace_component_order"], ["t0", own]] if own else [["trace_name"], ["t0"]]
    trace = np.ones((1, 600))
    path = write(
        tmp_path, {"t0": trace}, rows, ("z.hdf5", "z.csv"), component_order=stated, dimension_order="CW"
    )
    np.testing.assert_array_equal(shardwave.array(path, 0), trace, strict=True)


@pytest.mark.parametrize("axes", ["CW", "WC"])
def test_components_are_brought_into_one_order(shardwave, tmp_path, axes):
    z, n, e = RNG.normal(size=(3, 30))
    traces = {"a": [e, n, z], "b": [z, n, e], "c": [e, z]}
    arrays = {name: np.array(trace) if axes == "CW" else np.array(trace).T for name, trace in traces.items()}
    rows = [["Trace Name", "trace_component_order"], ["a", "ENZ"], ["b", ""], ["c", "EZ"]]
    path = write(tmp_path, arrays, rows, dimension_order=axes, component_order=["Z", "N", "E"])
    for row, expected in enumerate([[z, n, e], [z, n, e], [z, 0 * n, e]]):
        np.testing.assert_array_equal(shardwave.array(path, row), expected)
    warning = shardwave("inspect", path).stderr
    assert "1 of 3 traces lack some of the components ZNE" in warning
    assert "metadata.csv:4" in warning
    assert shardwave("inspect", path, "--channels-last", check=False).returncode == (2 if axes == "CW" else 0)


def test_a_trace_overrules_the_usual_rate(shardwave, tmp_path):
    header = ["trace_name", "trace_sampling_rate_hz", "trace_dt_s"]
    arrays = {"a": np.zeros((1, 9))}
    path = write(tmp_path, arrays, [header, ["a", "50.0", ""], ["a", "", "0.02"]], sampling_rate=100)
    assert waveform(shardwave, path)["rate"] == 50
    path = write(tmp_path, arrays, [header, ["a", "50", ""], ["a", "", ""]], sampling_rate=100)
    assert "rate" not in waveform(shardwave, path)


def test_stead_has_its_channels_last(shardwave, tmp_path):
    arrays = {f"109C.TA_{i}_EV": RNG.normal(size=(6000, 3)).astype("f4") for i in (2, 1)}
    path = write(
        tmp_path, arrays, [["receiver", "trace_name"], *[["x", n] for n in arrays]], ("m.hdf5", "m.csv")
    )
    for row, trace in enumerate(arrays.values()):
        np.testing.assert_array_equal(shardwave.array(path, row), trace.T, strict=True)
        np.testing.assert_array_equal(shardwave.array(path, row, "--channels-last"), trace.T)


def test_a_group_needs_no_table(shardwave, tmp_path):
    clips = {"b": RNG.normal(size=70), "a é": RNG.normal(size=(2, 90)), "c": np.arange(5)}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, clip in clips.items():
            file.create_dataset(f"clips/{name}", data=clip, compression="gzip")
    for row, name in enumerate(sorted(clips)):
        arguments = [tmp_path / "a.h5", row, "--dataset-key=clips"]
        np.testing.assert_array_equal(shardwave.array(*arguments), np.atleast_2d(clips[name]), strict=True)
    assert shardwave.json("show", tmp_path / "a.h5", "--row=0", "--dataset-key=clips")["metas"] == {
        "trace_name": "a é"
    }


@pytest.mark.parametrize(
    ("name", "components", "finding"),
    [
        ("gone", "", "has no array 'data/gone'"),
        ("b$4", "", "lies outside its array of (4, 3, 10)"),
        ("b$0,:,:,:", "", "lies outside"),
        ("b$x", "", "has 'x' for an index"),
        ("b$0,:,::2", "", "a step"),
        ("b", "", "has the shape (4, 3, 10)"),
        ("b$0,:2", "", "does not fit the components 'ZNE'"),
        ("b$0", "ZZE", "component order 'ZZE'"),
        ("", "ZNE", "has no 'trace_name'"),
    ],
)
def test_a_bad_trace_spoils_only_its_row(shardwave, tmp_path, name, components, finding):
    rows = [["trace_name", "trace_component_order"], ["b$0", ""], [name, components]]
    path = write(tmp_path, {"b": np.ones((4, 3, 10))}, rows, component_order="ZNE")
    assert waveform(shardwave, path)["unreadable_rows"] == 1
    message = shardwave.error("show", path, "--row=1")
    assert "metadata.csv:3 (row 1)" in message
    assert finding in message


def test_the_table_is_found_named_or_missed(shardwave, tmp_path):
    rows = [["trace_name"], ["a"]]
    path = write(tmp_path, {"a": np.ones((1, 5))}, rows, ("waveforms07.hdf5", "metadata07.csv"), unit="m")
    assert waveform(shardwave, path)["shape"] == [1, 5]
    moved = (tmp_path / "metadata07.csv").rename(tmp_path / "other.csv")
    assert "--metas" in shardwave.error("inspect", path)
    assert waveform(shardwave, path, "--metas", moved)["shape"] == [1, 5]
    moved.write_text('trace_name\n"a$:,:2"\n')
    assert waveform(shardwave, path, "--metas", moved)["shape"] == [1, 2]


def test_the_chunks_of_a_folder_are_joined(shardwave, tmp_path):
    z, n = RNG.normal(size=(2, 10))
    chunks = [("Z", [z], ["train", "train"]), ("NZ", [n, z], ["test"]), ("ZN", [z, 2 * n], ["test", "train"])]
    for i, (components, trace, splits) in enumerate(chunks):
        rows = [["trace_name", "split"], *[["t", split] for split in splits]]
        names = (f"waveforms{i}.hdf5", f"metadata{i}.csv")
        write(tmp_path, {"t": trace}, rows, names, component_order=components, sampling_rate=5)
    expected = {"train": [[z, 0 * n], [z, 0 * n], [z, 2 * n]], "test": [[z, n], [z, 2 * n]]}
    summary = shardwave.json("inspect", tmp_path)["splits"]
    for split, traces in expected.items():
        column = summary[split]["columns"]["waveform"]
        assert (summary[split]["rows"], column["shape"], column["rate"]) == (len(traces), [2, 10], 5)
        for row, trace in enumerate(traces):
            np.testing.assert_array_equal(shardwave.array(tmp_path, row, "--split", split), trace)
    assert "2 of 3 traces lack" in shardwave("inspect", tmp_path).stderr
    assert shardwave.json("inspect", tmp_path, "--max-samples=1")["splits"]["test"]["rows"] == 1
    (tmp_path / "metadata1.csv").unlink()
    assert "waveforms1.hdf5: has no metadata file" in shardwave.error("inspect", tmp_path)


def test_a_public_seisbench_dataset(shardwave, corpus):
    folder = corpus / "hdf5/seisbench/dummydataset"
    with open(folder / "metadata.csv") as table, h5py.File(folder / "waveforms.hdf5") as file:
        taken = {}
        for metas in csv.DictReader(table):
            row = taken[metas["split"]] = taken.get(metas["split"], -1) + 1
            bucket, index = metas["trace_name"].split("$")
            expected = file["data"][bucket][int(index.split(",")[0])]
            np.testing.assert_array_equal(shardwave.array(folder, row, "--split", metas["split"]), expected)
    summary = shardwave.json("inspect", folder)["splits"]
    assert {name: split["rows"] for name, split in summary.items()} == {"train": 60, "dev": 10, "test": 30}
