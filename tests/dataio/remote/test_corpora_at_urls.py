"""Published layouts in a bucket and on the hub give the rows and labels that they give on a disk."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from remote_data import epoch_of
from remote_servers import Files


def clip(seed, form="WAV"):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(seed).integers(-9999, 9999, 900, np.int16), 8000, format=form)
    return file.getvalue()


def parquet(seeds):
    audio = [{"bytes": clip(seed), "path": f"{seed}.wav"} for seed in seeds]
    file = io.BytesIO()
    pq.write_table(pa.table({"audio": audio, "text": [f"says {seed}" for seed in seeds]}), file)
    return file.getvalue()


# For each: its files, the names to open, and the fields with labels.
LAYOUTS = {
    "parquet": (
        {f"data/train-0000{n}-of-00002.parquet": parquet([n, n + 2]) for n in (0, 1)}
        | {"data/test-00000-of-00001.parquet": parquet([9]), "README.md": "# Clips"},
        ["", "data/train-*.parquet", "data/train-00001-of-00002.parquet"],
        ["text"],
    ),
    "librispeech": (
        {f"train-clean-100/19/198/19-198-000{n}.flac": clip(n, "FLAC") for n in (0, 1)}
        | {"train-clean-100/19/198/19-198.trans.txt": "19-198-0000 ONE\n19-198-0001 TWO\n"}
        | {"SPEAKERS.TXT": ";ID |SEX| SUBSET |MINUTES| NAME\n19 | F | train-clean-100 | 25.19 | Kara\n"},
        [""],
        ["text", "speaker", "gender"],
    ),
    "ljspeech": (
        {f"wavs/LJ001-000{n}.wav": clip(n) for n in (1, 2)}
        | {"metadata.csv": "LJ001-0001|1|one\nLJ001-0002|2|two\n"},
        ["", "metadata.csv"],
        ["text", "normalized_text"],
    ),
    "kaldi": (
        {f"audio/{n}.wav": clip(n) for n in (1, 2)}
        | {"data/train/wav.scp": "a audio/1.wav\nb audio/2.wav\n", "data/train/text": "a one\nb two\n"}
        | {"data/train/utt2spk": "a x\nb y\n"},
        ["data/train"],
        ["text", "speaker"],
    ),
    "audiofolder": (
        {f"{n}.wav": clip(n) for n in (1, 2)} | {"metadata.csv": "file_name,mood\n1.wav,sad\n2.wav,glad\n"},
        [""],
        ["mood"],
    ),
    "beside": (
        {f"x/{n}.wav": clip(n) for n in (1, 2)}
        | {f"x/{n}.txt": f"says {n}" for n in (1, 2)}
        | {f"x/{n}.json": json.dumps({"mood": f"m{n}"}) for n in (1, 2)},
        ["", "x"],
        ["text", "mood"],
    ),
    "ids": (
        {f"audio/k{n}.wav": clip(n) for n in (1, 2)} | {"meta/rows.csv": "id,mood\nk1,sad\nk2,glad\n"},
        ["meta/rows.csv"],
        ["mood"],
    ),
    "clips": (
        {f"clips/{n}.wav": clip(n) for n in (1, 2)} | {"train.tsv": "path\tsentence\n1.wav\ta\n2.wav\tb\n"},
        ["train.tsv"],
        ["sentence"],
    ),
}


@pytest.mark.parametrize("place", ["bucket", "hub"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_at_the_top_of_a_store(request, tmp_path, layout, place):
    files, names, fields = LAYOUTS[layout]
    folder = tmp_path / "corpus/top"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if place == "hub":
        request.getfixturevalue("hub").push("me/corpus", folder)
        url = "hf://datasets/me/corpus"
    else:
        client = request.getfixturevalue("store").client
        if "top" not in [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]:
            client.create_bucket(Bucket="top")
        for old in client.list_objects_v2(Bucket="top").get("Contents", []):
            client.delete_object(Bucket="top", Key=old["Key"])
        for name in files:
            client.put_object(Bucket="top", Key=name, Body=(folder / name).read_bytes())
        url = "s3://top"
    options = {"batch_size": 1, "text_fields": fields}
    for name in names:
        batches, state = epoch_of(folder / name, **options)
        assert len(batches) >= 2
        remote, remote_state = epoch_of(f"{url}/{name}", cache_dir=tmp_path / "cache", **options)
        assert remote == batches
        remote_state["sources"][0].pop("url", None)
        assert remote_state == state


def test_parquet_on_a_web_server(serve, tmp_path):
    for number in (0, 1):
        (tmp_path / f"part {number}.parquet").write_bytes(parquet([number, number + 2]))
    url = serve(Files(tmp_path)).url
    for name in ("part 1.parquet", "part {0..1}.parquet"):
        assert epoch_of(f"{url}/{name.replace(' ', '%20')}", batch_size=1) == epoch_of(
            tmp_path / name, batch_size=1
        )
