"""Zips and gzipped tars on a web server, on the hub and in S3."""

import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from remote_data import epoch_of
from remote_servers import Files
from remote_sources import assert_same_source


@pytest.fixture
def site(tmp_path):
    (tmp_path / "my clips").mkdir()
    (tmp_path / "site/zips").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "site/zips/a.zip", "w") as archive:
        for row, method in enumerate([zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, zipfile.ZIP_BZIP2]):
            name = f"my clips/{row} %41.wav"
            soundfile.write(tmp_path / name, np.random.default_rng(row).uniform(-0.5, 0.5, 16_000), 8000)
            archive.write(tmp_path / name, name, method)
    (tmp_path / "site/rows.csv").write_text(
        "path\nzips/a.zip:my clips/1 %41.wav\nzips/a.zip/my clips/2 %41.wav\n"
    )
    shutil.make_archive(tmp_path / "site/b", "gztar", tmp_path, "my clips")
    return tmp_path / "site"


@pytest.mark.parametrize("scheme", ["http", "hf", "s3"])
def test_archives_read_as_on_a_disk(shardwave, request, serve, site, tmp_path, scheme):
    if scheme == "http":
        url = serve(Files(site)).url
    elif scheme == "hf":
        request.getfixturevalue("hub").push("me/site", site)
        url = "hf://datasets/me/site"
    else:
        url = request.getfixturevalue("store").upload(site, "archives")
    for name in ["zips/a.zip", "rows.csv", *([] if scheme == "http" else ["zips", "zips/*.zip"])]:
        assert_same_source(shardwave, site / name, f"{url}/{name}")
        read = epoch_of(f"{url}/{name}", batch_size=1, cache_dir=tmp_path / "cache")
        assert read[0] == epoch_of(site / name, batch_size=1)[0]
    shardwave("prepare", f"{url}/b.tar.gz", tmp_path / "out")
    np.testing.assert_array_equal(
        shardwave.array(tmp_path / "out", 2), shardwave.array(site / "zips/a.zip", 2)
    )
