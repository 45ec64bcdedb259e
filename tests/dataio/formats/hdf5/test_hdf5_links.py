"""HDF5 arrays whose values lie in other files."""

import h5py
import numpy as np
import pytest
from built import package

VALUES = np.random.default_rng(0).uniform(-1, 1, (6, 2, 30)).astype("f4")


def save(path, values, key="data"):
    with h5py.File(path, "w") as file:
        file[key] = values


@pytest.fixture
def virtual(tmp_path):
    layout = h5py.VirtualLayout(VALUES.shape, "f4")
    for part in range(3):
        save(tmp_path / f"part{part}.h5", VALUES[2 * part : 2 * part + 2])
        layout[2 * part : 2 * part + 2] = h5py.VirtualSource(f"part{part}.h5", "data", (2, 2, 30))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    return tmp_path / "all.h5"


@pytest.mark.parametrize("was_indexed", [False, True])
def test_a_missing_source_is_named_until_it_is_back(shardwave, virtual, tmp_path, was_indexed):
    if was_indexed:
        np.testing.assert_array_equal(shardwave.array(virtual, 3), VALUES[3])
    (tmp_path / "part1.h5").rename(tmp_path / "away")
    assert "part1.h5, and that file is missing" in shardwave.error("show", virtual, "--row", 3)
    verified = shardwave("verify", virtual, check=False)
    assert verified.returncode == 1
    assert "part1.h5" in verified.stdout + verified.stderr
    (tmp_path / "away").rename(tmp_path / "part1.h5")
    np.testing.assert_array_equal(shardwave.array(virtual, 3), VALUES[3])


def test_a_source_that_lacks_the_array_or_some_of_it_is_named(shardwave, virtual, tmp_path):
    shardwave("index", virtual)
    save(tmp_path / "part2.h5", VALUES[4:], key="renamed")
    assert "part2.h5, and that file has no such array" in shardwave.error("show", virtual, "--row", 5)
    save(tmp_path / "part2.h5", VALUES[4:5])
    assert "part2.h5, which has too few" in shardwave.error("show", virtual, "--row", 5)


def test_sources_are_followed_through_other_virtual_arrays_and_links(shardwave, virtual, tmp_path):
    layout = h5py.VirtualLayout((2, 2, 30), "f4")
    layout[:] = h5py.VirtualSource(str(virtual), "data", VALUES.shape)[2:4]
    (tmp_path / "outer").mkdir()
    with h5py.File(tmp_path / "outer/a.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink("../all.h5", "data")
    for key, row in (("virtual", 1), ("linked", 3)):
        np.testing.assert_array_equal(
            shardwave.array(tmp_path / "outer/a.h5", row, "--dataset-key", key), VALUES[3]
        )
    (tmp_path / "part1.h5").unlink()
    for key in ("virtual", "linked"):
        assert "part1.h5" in shardwave.error(
            "show", tmp_path / "outer/a.h5", "--row", 1, "--dataset-key", key
        )


def test_numbered_sources_may_have_no_gap(shardwave, virtual, tmp_path):
    unlimited = h5py.h5s.UNLIMITED
    whole = h5py.h5s.create_simple((0, 2, 30), (unlimited, 2, 30))
    whole.select_hyperslab((0, 0, 0), (unlimited, 1, 1), (2, 1, 1), (2, 2, 30))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(whole, b"part%b.h5", b"data", h5py.h5s.create_simple((2, 2, 30)))
    with h5py.File(virtual, "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.IEEE_F32LE, whole, dcpl=creation)
    np.testing.assert_array_equal(shardwave.array(virtual, 5), VALUES[5])
    (tmp_path / "part1.h5").unlink()
    assert "part1.h5, and that file is missing" in shardwave.error("show", virtual, "--row", 0)


def test_a_source_that_goes_while_in_use_is_an_error(virtual, tmp_path):
    dataset = package().Dataset(virtual)
    np.testing.assert_array_equal(dataset[0]["waveform"], VALUES[0])
    (tmp_path / "part2.h5").unlink()
    with pytest.raises(OSError, match=r"part2\.h5"):
        dataset[5]


@pytest.mark.parametrize("key", ["data", "waves"])
def test_labels_do_not_stand_in_for_a_broken_link(shardwave, tmp_path, key):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[key] = h5py.ExternalLink("waves.h5", "data")
        file["labels"] = np.ones((6, 10))
    assert "waves.h5, which is missing" in shardwave.error("show", tmp_path / "a.h5", "--row", 0)


def test_external_storage_must_be_there_and_whole(shardwave, tmp_path):
    raw = tmp_path / "values.raw"
    VALUES.tofile(raw)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", VALUES.shape, "f4", external=[(str(raw), 0, h5py.h5f.UNLIMITED)])
    np.testing.assert_array_equal(shardwave.array(tmp_path / "a.h5", 5), VALUES[5])
    VALUES[:5].tofile(raw)
    assert f"needs 1440 bytes of {raw}, which has 1200" in shardwave.error(
        "show", tmp_path / "a.h5", "--row", 5
    )
    raw.unlink()
    assert "values.raw, which is missing" in shardwave.error("show", tmp_path / "a.h5", "--row", 5)


def test_a_staged_copy_needs_no_source(shardwave, virtual, tmp_path):
    shardwave("stage", virtual, tmp_path / "staged")
    for part in tmp_path.glob("part*.h5"):
        part.unlink()
    np.testing.assert_array_equal(shardwave.array(tmp_path / "staged", 3), VALUES[3])
