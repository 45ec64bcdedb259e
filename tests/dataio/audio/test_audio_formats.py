"""Whole files in each format, against ffmpeg and soundfile."""

import json
import os
import re
import subprocess
import tarfile

import numpy as np
import pytest
import soundfile
from audio_tools import (
    RATE,
    assert_close,
    by_ffmpeg,
    by_soundfile,
    decoded,
    encode_all,
    ffmpeg,
    has_ffmpeg,
    music,
    refusal,
    require_ffmpeg,
    save,
)

MUSIC = music()
LIBOPUS = ("-c:a", "libopus", "-request_sample_fmt", "flt")

# No name has a suffix that tells its format.
RECIPES = {
    "flac": "-f flac",
    "flac24": "-sample_fmt s32 -f flac",
    "oggflac": "-c:a flac -f ogg",
    "mp3": "-f mp3",
    "mp3bare": "-write_xing 0 -id3v2_version 0 -f mp3",
    "mp3wav": "-c:a libmp3lame -f wav",
    "mp2": "-f mp2",
    "vorbis": "-c:a libvorbis -f ogg",
    "opus": "-b:a 32k -f opus",
    "opus16k": "-ar 16000 -b:a 16k -application voip -f opus",
    "m4a.wav": "-b:a 64k -f ipod",
    "adts": "-b:a 64k -f adts",
    "ts": "-c:a aac -f mpegts",
    "alac": "-c:a alac -f ipod",
    "alaccaf": "-c:a alac -f caf",
    "webm": "-f webm",
    "mp3mka": "-c:a libmp3lame -f matroska",
    "wavpackmka": "-c:a wavpack -f matroska",
    "wma": "-c:a wmav2 -f asf",
    "latm": "-c:a aac -b:a 64k -f latm",
    "voc": "-f voc",
    "yamaha": "-c:a adpcm_yamaha -f wav",
}
BUILT_IN = ["flac", "flac24", "oggflac", "mp3", "mp3bare", "mp3wav", "mp2", "vorbis", "opus", "opus16k"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    encode_all(save(folder / "in.wav", MUSIC), RECIPES)
    return folder


def written(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    return tmp_path / "file"


def id3_tag(content):
    return b"ID3\3\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


def ape_tag(content):
    fields = b"APETAGEX" + np.array([2000, len(content) + 32, 1], "<u4").tobytes()
    return fields + b"\0\0\0\xa0" + bytes(8) + content + fields + b"\0\0\0\x80" + bytes(8)


@pytest.mark.parametrize("name", RECIPES)
def test_a_file_is_known_by_its_content_and_decoded_as_others_do(shardwave, made, name):
    if name not in BUILT_IN:
        require_ffmpeg(shardwave)
    ours = decoded(shardwave, made / name)
    if re.search("flac|alac|wavpack", name):
        assert_close(ours, MUSIC, 0)
    elif name == "m4a.wav":  # ffmpeg leaves the last packet's padding in.
        assert_close(ours, by_ffmpeg(made / name, 2)[:, : MUSIC.shape[1]])
    else:
        assert_close(ours, by_ffmpeg(made / name, 2, *(LIBOPUS if re.search("opus|webm", name) else ())))


def test_all_that_libsndfile_writes_is_read(shardwave, tmp_path):
    cases = []
    for container in sorted(set(soundfile.available_formats()) - {"RAW", "SD2"}):  # These have no header.
        for subtype in soundfile.available_subtypes(container):
            path = tmp_path / f"{container}-{subtype}.wav"
            try:
                save(path, music(0.5, 8000, 1), 8000, subtype, format=container)
                cases.append((path.name, by_soundfile(path)))
            except (RuntimeError, ValueError):
                path.unlink(missing_ok=True)
    assert len(cases) > 100
    assert shardwave("inspect", tmp_path).stderr == ""
    seen = set()
    for row, (name, theirs) in enumerate(sorted(cases, key=lambda case: case[0])):
        container, subtype = name.split("-")
        if subtype == "OPUS.wav" or {container, subtype} <= seen:
            continue
        seen |= {container, subtype}
        ours = shardwave.array(tmp_path, row)
        # Decoders differ in whether they count the padding of the last block.
        frames = min(ours.shape[1], theirs.shape[1])
        assert frames >= 3900, name
        assert np.abs(ours[:, :frames] - theirs[:, :frames]).max() < 1e-3, name


@pytest.mark.parametrize(
    "kind",
    ["AU G721_32", "AU G723_24", "WAV NMS_ADPCM_16", "AIFF DWVW_16", "AIFF DWVW_24", "XI DPCM_16", "yamaha"],
)
def test_a_codec_that_cannot_start_midway_is_decoded_only_by_the_scan(shardwave, tmp_path, kind):
    path, rate = tmp_path / "a.wav", 44100 if "XI" in kind else 8000
    if kind == "yamaha":
        require_ffmpeg(shardwave)
        ffmpeg("-i", save(tmp_path / "in.wav", music(12, rate), rate), "-c:a", "adpcm_yamaha", path)
        theirs = by_ffmpeg(path, 2)
    else:
        container, subtype = kind.split()
        theirs = music(12, rate, 1) + np.float32(2**-23 if subtype == "DWVW_24" else 0)
        soundfile.write(path, (theirs.T * 2**31).astype(np.int32), rate, subtype, format=container)
        if "DWVW" not in subtype:  # It is lossless, and soundfile cannot read it.
            theirs = by_soundfile(path)
    assert_close(decoded(shardwave, path), theirs, 0)
    # Unnoticed, so a crop that went through these bytes would change.
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(1000)
        file.write(bytes(before.st_size - 1000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_close(
        decoded(shardwave, path, "--offset", 11, "--seconds", 1), theirs[:, 11 * rate : 12 * rate], 0
    )


@pytest.mark.parametrize(("magic", "mode", "size"), [(b"#!AMR\n", 7, 31), (b"#!AMR-WB\n", 2, 32)])
def test_amr(shardwave, tmp_path, magic, mode, size):
    """Any bits make a packet of speech."""
    require_ffmpeg(shardwave)
    rng = np.random.default_rng(0)
    path = written(tmp_path, magic + b"".join(bytes([mode << 3 | 4]) + rng.bytes(size) for _ in range(600)))
    ours = decoded(shardwave, path)
    assert_close(ours, by_ffmpeg(path, 1))
    assert_close(decoded(shardwave, path, "--offset", 11), ours[:, ours.shape[1] * 11 // 12 :])


def test_amr_without_its_pauses_is_refused_with_a_command_that_works(shardwave, tmp_path):
    require_ffmpeg(shardwave)
    save(tmp_path / "in.wav", np.pad(music(1, 8000, 1), [(0, 0), (0, 8000)]), 8000)
    subprocess.run(["sox", "in.wav", "-t", "amr-nb", "a.amr"], cwd=tmp_path, check=True)
    (command,) = re.findall("DTX.*`(.*)`", refusal(shardwave, tmp_path / "a.amr"))
    subprocess.run(command.replace("FILE", "a.amr").split(), cwd=tmp_path, check=True)
    assert decoded(shardwave, tmp_path / "out.flac").shape == (1, 16000)


@pytest.mark.parametrize("quiet", ["adelay=3000:all=1", "apad=pad_dur=5"])
def test_an_mp3_that_states_no_length_has_its_true_one(shardwave, made, tmp_path, quiet):
    ffmpeg("-i", made / "in.wav", "-af", quiet, "-q:a", 2, "-write_xing", 0, tmp_path / "a.mp3")
    assert_close(decoded(shardwave, tmp_path / "a.mp3"), by_ffmpeg(tmp_path / "a.mp3", 2))


@pytest.mark.parametrize("name", ["mp3bare", "flac", "vorbis", "in.wav"])
def test_tags_are_not_audio_even_when_they_look_like_it(shardwave, made, tmp_path, name):
    art = (made / "mp3bare").read_bytes()
    tagged = (
        id3_tag(art) + id3_tag(bytes(20)) + (made / name).read_bytes() + ape_tag(art) + b"TAG" + bytes(125)
    )
    assert_close(decoded(shardwave, written(tmp_path, tagged)), decoded(shardwave, made / name), 0)


@pytest.mark.parametrize("junk", [bytes(300), bytes(100_000), b"\xff\xfb\x90junk" * 50], ids=len)
def test_an_mp3_is_found_after_padding(shardwave, made, tmp_path, junk):
    padded = written(tmp_path, junk + (made / "mp3bare").read_bytes())
    assert_close(decoded(shardwave, padded), decoded(shardwave, made / "mp3bare"), 0)


def test_members_of_a_tar_are_read_as_the_files_are(shardwave, made, tmp_path):
    files = [written(tmp_path, bytes(300) + (made / "mp3bare").read_bytes()), made / "vorbis"]
    files += [made / "m4a.wav"] * has_ffmpeg(shardwave)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for row, file in enumerate(files):
            tar.add(file, f"{row}.mp3")
    for row, file in enumerate(files):
        assert_close(shardwave.array(tmp_path / "a.tar", row), decoded(shardwave, file), 0)


def test_an_mp3_in_the_free_format(shardwave, made, tmp_path):
    content = bytearray((made / "mp3bare").read_bytes())
    at = 0
    while at < len(content):
        content[at + 2] &= 0x0F
        at += 417 + (content[at + 2] >> 1 & 1)
    assert_close(decoded(shardwave, written(tmp_path, content)), decoded(shardwave, made / "mp3bare"), 0)


def test_joined_mp3s_give_all_their_audio(shardwave, made, tmp_path):
    one = decoded(shardwave, made / "mp3")
    both = decoded(shardwave, written(tmp_path, (made / "mp3").read_bytes() * 2))
    assert_close(both[:, : one.shape[1]], one)
    assert 0 <= both.shape[1] - 2 * one.shape[1] < 4 * 1152


@pytest.mark.parametrize("name", ["vorbis", "opus"])
def test_chained_ogg_streams_follow_each_other(shardwave, made, tmp_path, name):
    one = decoded(shardwave, made / name)
    chain = written(tmp_path, (made / name).read_bytes() * 2)
    assert_close(decoded(shardwave, chain), np.tile(one, 2), 0)
    half = one.shape[1] // 2
    assert_close(decoded(shardwave, chain, "--offset", 1, "--seconds", 2), np.roll(one, half, axis=1))


@pytest.mark.parametrize("container", ["wav", "flac", "aiff", "au", "w64"])
def test_a_file_written_to_a_pipe_is_whole(shardwave, made, tmp_path, container):
    piped = written(tmp_path, ffmpeg("-i", made / "in.wav", "-f", container, "-"))
    assert_close(decoded(shardwave, piped), MUSIC, 0)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, MUSIC.size * 2 + 44])
def test_a_wav_whose_size_was_never_filled_in(shardwave, made, tmp_path, size):
    content = bytearray((made / "in.wav").read_bytes())
    content[40:44] = size.to_bytes(4, "little")
    assert_close(decoded(shardwave, written(tmp_path, content)), MUSIC, 0)


def test_a_wav_above_4_gibibytes_whose_size_wrapped_around(shardwave, made, tmp_path):
    path = written(tmp_path, (made / "in.wav").read_bytes())
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + 2**32)
    audio = shardwave.json("show", path, "--row", 0, "--offset", 2**30 / RATE)["columns"]["audio"]
    assert audio["shape"] == list(MUSIC.shape)


def test_a_flac_that_understates_its_length_is_whole(shardwave, made, tmp_path):
    content = bytearray((made / "flac").read_bytes())
    content[22:26] = (5000).to_bytes(4, "big")
    assert_close(decoded(shardwave, written(tmp_path, content)), MUSIC, 0)


def test_stray_bytes_after_a_flac_are_ignored(shardwave, made, tmp_path):
    assert_close(decoded(shardwave, written(tmp_path, (made / "flac").read_bytes() + b"\xffjunk")), MUSIC, 0)


def test_a_read_of_over_2_to_the_24_samples_in_three_channels(shardwave, tmp_path):
    samples = np.zeros((3, 2**24 // 3 + 1000), np.float32)
    samples[:, -4410:] = music(0.1, channels=3)
    assert np.array_equal(decoded(shardwave, save(tmp_path / "three.flac", samples)), samples)


def test_opus_offsets_count_at_48_kilohertz_whatever_its_header_says(shardwave, made, tmp_path):
    manifest = tmp_path / "m.jsonl"
    manifest.write_text(
        json.dumps({"audio_filepath": str(made / "opus16k"), "offset": 1.25, "duration": 0.5})
    )
    assert shardwave.json("show", manifest, "--row", 0)["columns"]["audio"]["sample_rate"] == 48000
    assert_close(shardwave.array(manifest, 0), decoded(shardwave, made / "opus16k")[:, 60000:84000], 0)


def test_resampling_keeps_the_tail_and_pieces_add_up_to_the_whole(shardwave, tmp_path):
    path = save(tmp_path / "a.flac", music(27971 / 24000, 24000, 1), 24000)
    whole = decoded(shardwave, path, "--sample-rate", 16000)
    assert whole.shape == (1, 18648)  # 18647.33, rounded up.
    assert np.abs(whole[:, -10:]).max() > 0.05
    pieces = [
        decoded(shardwave, path, "--sample-rate", 16000, "--offset", s, "--seconds", 0.5) for s in (0, 0.5, 1)
    ]
    assert_close(np.concatenate(pieces, axis=1), whole, 0)


def test_the_sound_of_a_video(shardwave, made, tmp_path):
    require_ffmpeg(shardwave)
    video = ("-f", "lavfi", "-i", "testsrc2=s=64x64:d=2", "-c:v", "mpeg4")
    ffmpeg("-i", made / "in.wav", *video, "-c:a", "alac", tmp_path / "a.mp4", "-an", tmp_path / "mute.mp4")
    assert_close(decoded(shardwave, tmp_path / "a.mp4"), MUSIC, 0)
    assert "no audio stream" in refusal(shardwave, tmp_path / "mute.mp4")


def test_ffmpeg_is_loaded_only_for_files_that_need_it(shardwave, made, tmp_path):
    def loads_ffmpeg(name):
        env = {"LD_DEBUG": "files", "SHARDWAVE_INDEX_DIR": str(tmp_path)}
        return (
            "libavcodec"
            in shardwave("show", made / name, "--row", 0, "-o", tmp_path / "a.npy", env=env).stderr
        )

    assert not any(map(loads_ffmpeg, ["in.wav", "flac", "mp3", "vorbis", "opus"]))
    if has_ffmpeg(shardwave):
        assert loads_ffmpeg("webm")
    else:
        assert re.search("is WebM.*needs FFmpeg.*ffmpeg -i", refusal(shardwave, made / "webm"))
