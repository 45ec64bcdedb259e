"""A manifest that names its rows' splits is compared with others by its files, like any manifest."""

from small_datasets import noise_folder, write_lines


def test_a_leak_is_found_though_the_paths_start_elsewhere(shardwave, tmp_path):
    noise_folder(tmp_path, [8000, 8000])
    rows = [
        {"path": "000.wav", "offset": 0, "duration": 0.5, "split": "train"},
        {"path": "001.wav", "split": "test"},
    ]
    manifest = write_lines(tmp_path / "all.jsonl", rows)
    (tmp_path / "other").mkdir()
    held_out = write_lines(tmp_path / "other" / "val.jsonl", [{"path": "../000.wav", "offset": 0.5}])
    report = shardwave.json("verify", manifest, "--deep", "--against", held_out, check=False)
    assert [(one["kind"], one["split"], one["row"]) for one in report["findings"]] == [("leak", "train", 0)]
