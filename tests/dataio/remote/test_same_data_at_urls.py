"""Data on a server is the data that was uploaded, to a manifest and to a loader's state."""

import unicodedata

import numpy as np
import pytest
from remote_data import describe
from remote_servers import Files

import shardwave as sw


def write_rows(folder, level):
    np.save(folder / "rows.npy", np.full((5, 100), level))
    np.save(folder / "hiver.npy", np.zeros(100))
    np.save(folder / unicodedata.normalize("NFD", "été.npy"), np.full(100, level))
    (folder / "rows.csv").write_text(unicodedata.normalize("NFC", "id\nhiver\nété\n"), encoding="utf-8")
    columns = {"x": {"storage": "files", "pattern": "{id}.npy"}}
    describe(folder, splits={"train": {"metas": "rows.csv", "columns": columns}})


@pytest.mark.parametrize("name", ["rows.npy", "dataset.json"])
def test_a_state_resumes_from_a_server_until_the_objects_are_rewritten(serve, tmp_path, name):
    write_rows(tmp_path, 0.25)
    state = sw.Loader(tmp_path / name, batch_size=1).state_dict()
    url = f"{serve(Files(tmp_path)).url}/{name}"
    with sw.Loader(url, batch_size=1) as loader:
        loader.load_state_dict(state)
        assert loader.state_dict() == state
    write_rows(tmp_path, 0.5)
    with pytest.raises(sw.UsageError, match="other bytes"):
        sw.Loader(url, batch_size=1).load_state_dict(state)
