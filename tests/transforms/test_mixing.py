"""Noise, Remix, Copy, SpecAugment and views."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from recipe_inputs import RATE, each_once, global_slots, slots_of, speech_clips, unpadded, voice, write_clips
from scipy.signal import correlate

import shardwave
from shardwave import transforms as T

STEMS = ["bass", "drums", "vocals"]


def snr_db(clean, added):
    return 10 * np.log10(np.mean(clean.astype(float) ** 2) / np.mean(added.astype(float) ** 2))


def origin_of(part, clips):
    """The clip that `part` is a multiple of a stretch of, repeated if it is shorter, or None."""
    for number, clip in enumerate(clips):
        whole = clip[0] if clip.shape[1] >= len(part) else np.resize(clip[0], len(part))
        start = np.abs(correlate(whole, part, "valid")).argmax()
        if abs(np.corrcoef(whole[start : start + len(part)], part)[0, 1]) > 0.99999:
            return number
    return None


def test_noise_is_a_stretch_of_a_clip_at_the_ratio_and_padding_stays_zero(speech, noises, noise_clips):
    used, ratios = set(), []
    for row, slot in each_once(
        speech, transforms=[T.Copy("audio", "clean"), T.Noise(noises, (5, 15), probability=1)]
    ).items():
        np.testing.assert_array_equal(unpadded(slot, "clean"), speech_clips()[row])
        added = unpadded(slot) - unpadded(slot, "clean")
        used.add(origin_of(added[0], noise_clips))
        ratios.append(snr_db(unpadded(slot, "clean"), added))
        assert slot["clean"].shape == slot["audio"].shape
        assert not slot["audio"][:, slot["audio_length"] :].any()
        assert not slot["clean"][:, slot["audio_length"] :].any()
    assert used == {0, 1, 2, 3}
    assert 4.999 < min(ratios) < 7
    assert 13 < max(ratios) < 15.001


def test_by_default_half_of_the_crops_get_noise_at_10_to_20_db(speech, noises):
    loader = shardwave.Loader(speech, batch_size=20, seconds=0.2, transforms=[T.Copy(), T.Noise(noises)])
    slots = [slot for _ in range(30) for slot in slots_of(loader.next_endless())]
    ratios = [
        snr_db(slot["clean"], added) for slot in slots if (added := slot["audio"] - slot["clean"]).any()
    ]
    assert 260 < len(ratios) < 340
    assert np.histogram(ratios, 2, (9.999, 20.001))[0].sum() == len(ratios)


def test_a_source_has_conditions_of_its_own_and_any_rate(speech, noises, noise_clips, tmp_path):
    for source in (
        shardwave.Source(noises, where="kind=long"),
        shardwave.Source(shardwave.Dataset(noises), where="kind=long"),
    ):
        slots = each_once(
            speech, where="speaker=voice 1", transforms=[T.Copy(), T.Noise(source, 0, probability=1)]
        )
        assert {
            origin_of((unpadded(slot) - unpadded(slot, "clean"))[0], noise_clips) for slot in slots.values()
        } == {2, 3}
    tone = np.tile(np.sin(2 * np.pi * 1000 * np.arange(90_000) / 44_100, dtype=np.float32), (2, 1))
    slot = each_once(
        speech,
        seconds=0.25,
        transforms=[T.Copy(), T.Noise(write_clips(tmp_path, [tone], 44_100), 0, probability=1)],
    )[0]
    assert np.abs(np.fft.rfft(slot["audio"] - slot["clean"])).argmax() == 250


def test_without_a_source_another_row_talks_over_a_part_of_the_crop(tmp_path):
    clips = [
        np.random.default_rng(row).normal(0, 0.1, (1, frames)).astype(np.float32)
        for row, frames in enumerate([8000, 1000])
    ]
    starts = set()
    for seed in range(5):
        slot = each_once(
            write_clips(tmp_path, clips),
            seed=seed,
            transforms=[T.Noise(snr_db=6, probability=1, repeat=False)],
        )[0]
        added = (slot["audio"] - clips[0])[0]
        starts.add(start := np.flatnonzero(added)[0])
        assert origin_of(added[start : start + 1000], clips) == 1
        assert not added[start + 1000 :].any()
        assert snr_db(clips[0], added[start : start + 1000]) == pytest.approx(6, abs=1e-3)
    assert len(starts) == 5


def test_each_of_several_noises_has_the_ratio(speech, noises):
    noise = T.Noise(noises, 10, probability=1, count=4, where="kind=long")
    for slot in each_once(speech, transforms=[T.Copy(), noise]).values():
        assert snr_db(unpadded(slot, "clean"), unpadded(slot) - unpadded(slot, "clean")) == pytest.approx(
            10 - 6.02, abs=0.3
        )


def test_a_bad_noise_is_named_or_replaced_and_its_line_excludes_no_speech(speech, noises, tmp_path):
    shutil.copytree(noises.parent, tmp_path / "noises")
    soundfile.write(tmp_path / "noises/001.wav", np.full(2500, np.nan), RATE, "FLOAT")
    transforms = [T.Noise(tmp_path / "noises/rows.jsonl", probability=1)]
    with pytest.raises(shardwave.DataError, match=r"noises/001.wav \(row 1\)"):
        each_once(speech, transforms=transforms)
    log = tmp_path / "bad.jsonl"
    assert len(each_once(speech, transforms=transforms, on_bad_row="substitute", bad_row_log=log)) == 24
    assert {
        (line["row"], line["partner_source"]) for line in map(json.loads, log.read_text().splitlines())
    } == {(1, 0)}
    assert len(each_once(speech, exclude=log)) == 24


def write_tracks(folder, with_mixture):
    stems = {}
    for track in range(6):
        (folder / f"song {track}").mkdir()
        for number, name in enumerate(STEMS):
            stems[track, name] = (
                np.random.default_rng([track, number]).normal(0, 0.05, (2, 9000)).astype(np.float32)
            )
        for name in STEMS + ["mixture"] * with_mixture:
            samples = stems.get((track, name), sum(stems[track, stem] for stem in STEMS))
            soundfile.write(folder / f"song {track}/{name}.wav", samples.T, RATE, "FLOAT")
    return stems


@pytest.mark.parametrize("with_mixture", [True, False])
def test_remix_takes_stems_from_other_tracks_and_sums_them(tmp_path, with_mixture):
    stems = write_tracks(tmp_path, with_mixture)
    options = {"row_per": "folder", "seconds": 0.25, "transforms": [T.Remix()]}
    loader = shardwave.Loader(tmp_path, batch_size=6, **options)
    sides, scales = set(), []
    for slot in (slot for _ in range(4) for slot in slots_of(loader.next_endless())):
        np.testing.assert_allclose(slot["mixture"], sum(slot[name] for name in STEMS), atol=1e-7)
        for name in STEMS:
            track, side = divmod(
                origin_of(
                    slot[name][0], [stems[track, name][[side]] for track in range(6) for side in (0, 1)]
                ),
                2,
            )
            assert (track == slot["row"]) == (name == "bass")
            sides.add(side)
            match = correlate(stems[track, name][side], slot[name][0], "valid")
            scales.append(match[np.abs(match).argmax()] / (4000 * 0.05**2))
    assert sides == {0, 1}
    assert min(scales) < -1
    assert max(scales) > 1
    assert 0.22 < np.abs(scales).min() < np.abs(scales).max() < 1.35

    for slot in slots_of(shardwave.Loader(tmp_path, batch_size=6, evaluate=True, **options).next()):
        start = round(slot["start_s"] * RATE)
        np.testing.assert_array_equal(slot["vocals"], stems[slot["row"], "vocals"][:, start : start + 4000])
        np.testing.assert_allclose(slot["mixture"], sum(slot[name] for name in STEMS), atol=1e-7)


@pytest.mark.parametrize("layout", ["stored", "time_first"])
def test_spec_augment_fills_runs_with_the_mean_within_its_limits(tmp_path, layout):
    source = write_clips(tmp_path, [voice(row, 40_000 + 9000 * row) for row in range(15)])
    masked_bands = masked_frames = 0
    for slot in each_once(
        source, layout=layout, transforms=[T.Mel(), T.Copy("mel", "plain"), T.SpecAugment(probability=1)]
    ).values():
        mel, plain = (slot[name].T if layout == "time_first" else slot[name] for name in ("mel", "plain"))
        length = slot["mel_length"]
        assert not mel[:, length:].any()
        changed = mel[:, :length] != plain[:, :length]
        bands, frames = changed.all(1), changed.all(0)
        np.testing.assert_array_equal(changed, bands[:, None] | frames)
        np.testing.assert_allclose(mel[:, :length][changed], plain[:, :length].mean(), rtol=1e-5)
        assert bands.sum() <= 54
        assert frames.sum() <= 0.15 * length
        assert np.diff(bands, prepend=False, append=False).sum() <= 4
        masked_bands, masked_frames = masked_bands + bands.sum(), masked_frames + frames.sum()
    assert masked_bands > 15 * 15
    assert masked_frames > 15 * 25


def test_spec_augment_takes_stored_features_with_time_first(tmp_path):
    np.save(tmp_path / "fbank.npy", np.ones((10, 200, 40), np.float16))
    (column,) = shardwave.Dataset(tmp_path / "fbank.npy").columns
    masks = T.SpecAugment(column, probability=1, band_masks=0, fill=0)
    values = np.stack(
        [slot[column] for slot in each_once(tmp_path / "fbank.npy", transforms=[masks]).values()]
    )
    assert values.dtype == np.float16
    assert 0 < (values == 0).all(2).sum() == (values == 0).any(2).sum() <= 10 * 30


def test_views_have_their_own_crops_and_draws_and_the_first_is_the_plain_one(speech, noises):
    options = {
        "batch_size": 8,
        "seconds": 0.2,
        "class_fields": "speaker",
        "transforms": [T.Copy(), T.Noise(noises, probability=1), T.Mel()],
    }
    batch, plain = (
        shardwave.Loader(speech, views=3, **options).next(),
        shardwave.Loader(speech, **options).next(),
    )
    assert batch["audio"].shape == (8, 3, 1, 3200)
    assert batch["mel"].shape == (8, 3, 80, 20)
    for name in ("audio", "clean", "mel", "audio_length", "mel_length", "start_s"):
        np.testing.assert_array_equal(batch[name][:, 0], plain[name])
    for name in ("row", "speaker"):
        np.testing.assert_array_equal(batch[name], plain[name])
    for slot in slots_of(batch):
        assert len(set(slot["start_s"])) == 3
        assert (
            len(
                {
                    round(snr_db(clean, audio - clean), 3)
                    for clean, audio in zip(slot["clean"], slot["audio"], strict=True)
                }
            )
            == 3
        )
        for clean, start in zip(slot["clean"], np.round(slot["start_s"] * RATE).astype(int), strict=True):
            np.testing.assert_array_equal(clean, speech_clips()[slot["row"]][:, start : start + 3200])


def draw_ids(row, rng):
    if row["row"] % 7 == 3 or rng.random() < 0.2:
        return None
    return {"ids": rng.integers(0, 99, 1 + row["row"] % 5), "peak": float(row["mel"].max())}


@pytest.mark.parametrize(
    "batching",
    [
        {"global_batch_size": 7, "seconds": 0.3, "views": 2, "balance": "speaker"},
        {"global_batch_seconds": 4, "batch_multiple": 3, "speeds": [0.9, 1.1]},
        {"global_batch_size": 5},
        {"global_batch_size": 11, "evaluate": True, "augment_evaluation": True},
    ],
)
def test_a_whole_recipe_is_the_same_on_any_ranks_and_after_a_resume(
    speech, noises, rooms, batching, tmp_path
):
    transforms = [
        T.Copy(),
        T.Reverb(rooms),
        T.Noise(noises),
        T.Noise(repeat=False),
        T.Mel(),
        T.SpecAugment(),
        T.Map(draw_ids, pad_to={"ids": 6}),
    ]
    options = {"transforms": transforms, "class_fields": "speaker", "seed": 3} | batching
    alone, _ = global_slots(speech, 7, 1, **options)
    first, state = global_slots(speech, 3, 2, **options)
    rest, _ = global_slots(speech, 4, 3, state, cache_dir=tmp_path, **options)
    assert first + rest == alone


def test_an_evaluation_keeps_only_what_is_not_random(speech, noises):
    transforms = [
        T.Noise(noises / "not needed", probability=1),
        T.Mel(),
        T.SpecAugment(probability=1),
        T.Map(draw_ids, random=True),
    ]
    options = {"global_batch_size": 8, "evaluate": True}
    assert (
        global_slots(speech, 3, 1, transforms=transforms, **options)[0]
        == global_slots(speech, 3, 1, transforms=[T.Mel()], **options)[0]
    )


def test_a_state_notices_other_settings_and_other_noises_but_not_a_move(speech, noises, tmp_path):
    def resume(transforms, **allowed):
        shardwave.Loader(speech, batch_size=4, transforms=transforms).load_state_dict(state, **allowed)

    state = shardwave.Loader(speech, batch_size=4, transforms=[T.Noise(noises), T.Mel()]).state_dict()
    moved = shutil.copytree(noises.parent, tmp_path / "moved") / "rows.jsonl"
    resume([T.Noise(moved), T.Mel()])
    for transforms, message, allowed in [
        (
            [T.Noise(moved, (0, 5)), T.Mel()],
            r"another noise, whose snr_db was \[10.0,20.0\] and is now \[0.0,5.0\]",
            "new_transforms",
        ),
        (
            [T.Mel()],
            r"the transforms \[noise, mel\], but the loader has the transforms \[mel\]",
            "new_transforms",
        ),
        (
            [T.Noise(moved, where="kind=long"), T.Mel()],
            r"other filters \(4 rows then, 2 now\) than a transform's source",
            "new_data",
        ),
    ]:
        with pytest.raises(shardwave.UsageError, match=f"{message}.*{allowed}"):
            resume(transforms)
        resume(transforms, **{allowed: True})


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([T.Copy("wave", "clean")], "copy names 'wave', which is no audio column"),
        ([T.Copy("audio", "audio")], "cannot add a column called 'audio'"),
        ([T.Copy("audio", "row")], "two arrays called 'row'"),
        ([T.SpecAugment(), T.Mel()], "such as mel, before it"),
        ([T.Remix()], r"two stems at least, but has \[audio\].*row_per"),
        ([T.Map(draw_ids, pad_to={"audio": 9})], "names 'audio', which the loader pads itself"),
        ([T.Mel], "Mel is no transform; call it"),
        ([draw_ids], r"transforms.Map\(function\)"),
        ([{"noize": {}}], "did you mean 'noise'"),
    ],
)
def test_what_cannot_work_is_refused_as_the_loader_is_made(speech, transforms, message):
    with pytest.raises(shardwave.UsageError, match=message):
        shardwave.Loader(speech, batch_size=4, transforms=transforms)
