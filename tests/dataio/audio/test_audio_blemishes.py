"""Files with a blemish are read for what they hold, and `verify` notes it."""

import re

import numpy as np
import pytest
from audio_tools import (
    RATE,
    assert_close,
    blemish,
    by_ffmpeg,
    decoded,
    encode_all,
    music,
    refusal,
    require_ffmpeg,
    save,
)

MUSIC = music(3)
BARE = "-write_xing 0 -id3v2_version 0"
# With the most frames that a cut of a few bytes may cost. The last packet of AAC is shorter than that.
BUILT_IN = {
    "a.flac": ("", 4608),
    "a.mp3": ("", 1152),
    "bare.mp3": (BARE, 1152),
    "a.mp2": ("", 1152),
    "a.ogg": ("-c:a libvorbis", 1024),
    "a.opus": ("", 960),
    "a.oga": ("", 4608),
    "a.wav": ("", 5),
    "a.aiff": ("", 5),
    "a.au": ("", 5),
    "a.w64": ("", 5),
    "a.caf": ("", 5),
    "adpcm.wav": ("-c:a adpcm_ms", 1012),
    "mp3.wav": ("-c:a libmp3lame", 1152),
}
THROUGH_FFMPEG = {
    "a.aac": ("", 2048),
    "fast.m4a": ("-movflags faststart", 2048),
    "alac.m4a": ("-c:a alac -movflags faststart", 4096),
    "a.ac3": ("", 1536),
    "a.webm": ("", 0),
    "live.webm": ("-live 1", 960),
    "front.mka": ("-c:a aac -reserve_index_space 200", 2048),
    "a.ts": ("-c:a aac", 2048),
    "a.flv": ("-c:a libmp3lame", 1152),
    "a.wma": ("", 2048),
    "a.wv": ("-fflags +bitexact", 22050),
    "a.tta": ("-fflags +bitexact", 46080),
    "a.avi": ("-c:a libmp3lame", 0),
    "a.spx": ("-ar 16000", 16000),
}
ALL = BUILT_IN | THROUGH_FFMPEG
OTHERS = {
    "mono.mp3": f"-ac 1 {BARE}",
    "mono.aac": "-ac 1",
    "slow.mp3": f"-ar 32000 {BARE}",
    "ulaw.wav": "-c:a pcm_mulaw",
    "long.wav": "-rf64 always",
    "float.wav": "-c:a pcm_f32le",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blemishes")
    encode_all(save(folder / "in.wav", MUSIC), {name: options for name, (options, _) in ALL.items()} | OTHERS)
    return folder


@pytest.fixture
def changed(shardwave, made, tmp_path):
    """The file `name` after `change` to its bytes."""

    def write(name, change):
        if name in THROUGH_FFMPEG:
            require_ffmpeg(shardwave)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}-{name}"
        path.write_bytes(change((made / name).read_bytes()))
        return path

    return write


def noise(size):
    return np.random.default_rng(size).bytes(size)


@pytest.mark.parametrize("name", ALL)
def test_a_file_that_ends_inside_its_last_packet(shardwave, made, changed, name):
    paths = [changed(name, lambda content, cut=cut: content[:-cut]) for cut in (1, 20)]
    whole = decoded(shardwave, made / name)
    assert blemish(shardwave, made / name) == ""
    for path in paths:
        ours = decoded(shardwave, path)
        assert 0 <= whole.shape[1] - ours.shape[1] <= ALL[name][1]
        assert_close(ours, whole[:, : ours.shape[1]], 0)
        assert ours.shape == whole.shape or blemish(shardwave, path) != ""


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg", "fast.m4a", "front.mka", "a.caf", "adpcm.wav"])
def test_a_file_that_lacks_more_stays_refused(shardwave, changed, name):
    assert "cut short" in refusal(shardwave, changed(name, lambda content: content[: len(content) * 6 // 10]))


def test_a_flac_that_ends_inside_the_header_of_its_last_packet(shardwave, changed):
    path = changed("a.flac", lambda content: content[: content.rindex(b"\xff\xf8\x79") + 3])
    assert_close(decoded(shardwave, path), MUSIC[:, : MUSIC.shape[1] // 4608 * 4608], 0)


def mp3_packets(content):
    """Of 128 kbit/s at 44.1 kHz."""
    at = content.index(b"\xff\xfb")
    packets = [content[:at]]
    while at < len(content):
        kilobits = {5: 64, 9: 128}[content[at + 2] >> 4]
        packets.append(content[at : at + 144_000 * kilobits // RATE + (content[at + 2] >> 1 & 1)])
        at += len(packets[-1])
    return packets


@pytest.mark.parametrize("name", ["a.mp3", "bare.mp3"])
@pytest.mark.parametrize(
    ("places", "junk"),
    [
        ([40], b"\x55" * 31),
        ([40, 42, 90], noise(3000)),
        ([1], bytes(100)),
        ([2], b"\xff"),
        ([-2, -1], b"x" * 9),
        ([40], b"\xff\xfb\x90\x64 looks like a packet"),
        (range(1, 115), b"\r\n"),
    ],
    ids=["once", "noise", "after-first", "after-second", "at-the-end", "false-header", "everywhere"],
)
def test_stray_bytes_between_mp3_packets(shardwave, made, changed, name, places, junk):
    def insert(content):
        tag, *packets = mp3_packets(content)
        for place in places:
            packets[place] = junk + packets[place]
        return tag + b"".join(packets)

    path = changed(name, insert)
    whole = decoded(shardwave, made / name)
    assert_close(decoded(shardwave, path), whole, 0)
    assert_close(decoded(shardwave, path, "--offset", 1, "--seconds", 1), whole[:, RATE : 2 * RATE], 1e-6)
    assert f"{len(places) * len(junk):,} stray".replace(",", "") in blemish(shardwave, path).replace(",", "")


@pytest.mark.parametrize("size", [4, 5000])
def test_bytes_in_place_of_mp3_packets_are_damage(shardwave, changed, size):
    def overwrite(content):
        at = len(b"".join(mp3_packets(content)[:50]))
        return content[:at] + noise(size) + content[at + size :]

    assert "damaged" in refusal(shardwave, changed("bare.mp3", overwrite))


def test_stray_bytes_between_flac_packets(shardwave, changed):
    def insert(content):
        at = content.index(content[content.index(b"\xff\xf8") :][:3], len(content) // 2)
        return content[:at] + noise(77) + content[at:]

    path = changed("a.flac", insert)
    assert_close(decoded(shardwave, path), MUSIC, 0)
    assert "77 stray bytes" in blemish(shardwave, path)


@pytest.mark.parametrize("order", ["mono stereo", "stereo mono stereo"])
@pytest.mark.parametrize(("mono", "stereo"), [("mono.mp3", "bare.mp3"), ("mono.aac", "a.aac")])
def test_a_change_between_mono_and_stereo_gives_stereo(shardwave, made, changed, order, mono, stereo):
    names = [mono if word == "mono" else stereo for word in order.split()]
    path = changed(stereo, lambda _: b"".join((made / name).read_bytes() for name in names))
    parts = [by_ffmpeg(made / name, 1 if name == mono else 2) for name in names]
    whole = decoded(shardwave, path)
    expected = np.concatenate([np.broadcast_to(part, (2, part.shape[1])) for part in parts], axis=1)
    assert whole.shape == expected.shape
    # AAC makes up other noise in the later parts.
    assert np.std(whole - expected) < (1e-5 if "mp3" in mono else 0.1)
    for start_s in range(3, 3 * len(names), 3):
        crop = decoded(shardwave, path, "--offset", start_s, "--seconds", 1)
        assert_close(crop, whole[:, start_s * RATE : (start_s + 1) * RATE], 1e-6)
    assert "mono and stereo" in blemish(shardwave, path)


def test_a_change_of_rate_stays_refused(shardwave, made, changed):
    path = changed("bare.mp3", lambda content: content + (made / "slow.mp3").read_bytes())
    assert "to 2 channels at 32000 Hz" in refusal(shardwave, path)


@pytest.mark.parametrize("name", ["a.ogg", "a.opus", "a.oga", "a.spx"])
@pytest.mark.parametrize("padding", [bytes(1), noise(9000)], ids=len)
def test_padding_between_ogg_pages(shardwave, made, changed, name, padding):
    path = changed(name, lambda content: content[:4] + content[4:].replace(b"OggS", padding + b"OggS"))
    assert_close(decoded(shardwave, path), decoded(shardwave, made / name), 0)
    assert "between its pages" in blemish(shardwave, path)


@pytest.mark.parametrize("page", [2, 3, -1])
def test_zeros_in_place_of_an_ogg_page_are_damage(shardwave, changed, page):
    def wipe(content):
        pages = re.split(b"(?=OggS)", content)[1:]
        pages[page] = bytes(len(pages[page]))
        return b"".join(pages)

    assert "damaged" in refusal(shardwave, changed("a.ogg", wipe))


def restated(content, samples, whole=None):
    """With `samples(size)` as the size of its samples, and `whole` as that of the file."""
    content = bytearray(content)
    at, width, order = {
        b"RIFF": (content.find(b"data") + 4, 4, "little"),
        b"RF64": (28, 8, "little"),
        b"riff": (content.find(b"data") + 16, 8, "little"),
        b"FORM": (content.find(b"SSND") + 4, 4, "big"),
        b"caff": (content.find(b"data") + 4, 8, "big"),
        b".snd": (8, 4, "big"),
    }[bytes(content[:4])]
    content[at : at + width] = samples(int.from_bytes(content[at : at + width], order)).to_bytes(width, order)
    if whole is not None and content[:4] in (b"RIFF", b"FORM"):
        content[4:8] = whole.to_bytes(4, order)
    return bytes(content)


def with_chunk(content, chunk):
    return content[:4] + (len(content) + len(chunk) - 8).to_bytes(4, "little") + content[8:] + chunk


def chunk(name, body):
    return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)


SIZED = [
    "a.wav",
    "float.wav",
    "long.wav",
    "ulaw.wav",
    "adpcm.wav",
    "mp3.wav",
    "a.aiff",
    "a.au",
    "a.w64",
    "a.caf",
]
TAGS = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"a title")) + chunk(b"id3 ", noise(5001))


@pytest.mark.parametrize("name", SIZED)
@pytest.mark.parametrize(
    ("samples", "whole"),
    [(lambda _: 8192, 8228), (lambda size: size - 2048, None), (lambda _: 0, 0)],
    ids=["stale", "nearly", "unfinished"],
)
def test_a_stated_size_that_is_too_small(shardwave, made, changed, name, samples, whole):
    path = changed(name, lambda content: restated(content, samples, whole))
    assert_close(decoded(shardwave, path), decoded(shardwave, made / name), 0)
    assert "its header" in blemish(shardwave, path)


@pytest.mark.parametrize("name", ["a.wav", "long.wav", "ulaw.wav", "a.aiff", "a.w64"])
def test_a_size_that_is_too_large_in_a_file_whose_own_size_is_right(shardwave, made, changed, name):
    path = changed(name, lambda content: restated(content, lambda size: 2 * size))
    assert_close(decoded(shardwave, path), decoded(shardwave, made / name), 0)
    assert "its header states" in blemish(shardwave, path)


@pytest.mark.parametrize("size", [0, 1000, MUSIC.size * 2 + 44, MUSIC.size * 4, 2**32 - 1])
def test_chunks_after_samples_of_a_wrong_size_are_not_samples(shardwave, changed, size):
    path = changed("in.wav", lambda content: restated(with_chunk(content, TAGS), lambda _: size))
    assert_close(decoded(shardwave, path), MUSIC, 0)


@pytest.mark.parametrize("counted", [False, True], ids=["appended", "counted"])
@pytest.mark.parametrize(
    "trailer",
    [
        TAGS,
        TAGS[:20],
        chunk(b"Xy_1", noise(900)),
        bytes(4000),
        bytes(6) + TAGS,
        b"\n",
        noise(400),
        b"end. " * 99,
    ],
    ids=["chunks", "cut-chunk", "own-chunk", "zeros", "padded-chunks", "newline", "noise", "text"],
)
def test_what_follows_samples_of_the_right_size_is_not_samples(shardwave, changed, trailer, counted):
    path = changed("in.wav", lambda content: with_chunk(content, trailer) if counted else content + trailer)
    assert_close(decoded(shardwave, path), MUSIC, 0)


def test_a_second_wav_joined_to_the_first_is_noted(shardwave, changed):
    path = changed("in.wav", lambda content: content * 2)
    assert_close(decoded(shardwave, path), MUSIC, 0)
    assert "a second file" in blemish(shardwave, path)
