"""Files that must be refused, each with its cause."""

import numpy as np
import pytest
from audio_tools import decoded, encode_all, music, refusal, require_ffmpeg, save

BUILT_IN = {
    "a.wav": "",
    "adpcm.wav": "-c:a adpcm_ms",
    "a.aiff": "",
    "a.au": "",
    "a.w64": "",
    "a.flac": "",
    "a.mp3": "",
    "a.ogg": "-c:a libvorbis -page_duration 200000",
    "a.opus": "-page_duration 200000",
}
THROUGH_FFMPEG = {
    "a.m4a": "",
    "fast.m4a": "-movflags faststart",
    "a.aac": "",
    "a.webm": "",
    "a.wv": "",
    "a.spx": "-ar 16000 -page_duration 200000",
}
OTHERS = {"mono.ogg": "-c:a libvorbis -ac 1"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    encode_all(save(folder / "in.wav", music()), BUILT_IN | THROUGH_FFMPEG | OTHERS)
    save(folder / "a.sph", music(), format="NIST")
    return folder


@pytest.fixture
def refused(shardwave, made, tmp_path):
    """The message for the file `name` after `change` to its bytes."""

    def run(name, change):
        if name in THROUGH_FFMPEG:
            require_ffmpeg(shardwave)
        (tmp_path / name).write_bytes(change((made / name).read_bytes()))
        return refusal(shardwave, tmp_path / name)

    return run


# ADTS promises no length.
@pytest.mark.parametrize("name", [*BUILT_IN, *sorted(THROUGH_FFMPEG.keys() - {"a.aac"}), "a.sph"])
def test_a_file_cut_short(refused, name):
    message = refused(name, lambda content: content[: len(content) * 2 // 3])
    assert "cut short" in message or "damaged" in message


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac", "a.mp3", "a.ogg", "a.m4a", "a.webm"])
def test_a_file_cut_inside_its_header(refused, name):
    message = refused(name, lambda content: content[:30])
    assert "cut short" in message or "damaged" in message


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg", "a.opus", *THROUGH_FFMPEG])
def test_a_stretch_of_zeros_is_not_played_as_silence(refused, name):
    def punch(content):
        middle = len(content) // 2
        return content[:middle] + bytes(4096) + content[middle + 4096 :]

    assert "damaged" in refused(name, punch)


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.opus"])
def test_one_wrong_bit_under_a_checksum(refused, name):
    assert "checksum" in refused(
        name, lambda content: content[:-999] + bytes([content[-999] ^ 4]) + content[-998:]
    )


def test_a_missing_ogg_page(refused):
    def drop_page(content):
        pages = content.split(b"OggS")
        return b"OggS".join(pages[:6] + pages[7:])

    assert "pages are missing" in refused("a.ogg", drop_page)


def test_a_change_of_format_midway(refused, made):
    message = refused("a.ogg", lambda content: content + (made / "mono.ogg").read_bytes())
    assert "changes from 2 channels at 44100 Hz to 1 channels" in message


def test_two_flacs_joined(refused):
    assert "damaged" in refused("a.flac", lambda content: content * 2)


def test_a_flac_that_claims_far_more_than_it_holds(refused):
    message = refused("a.flac", lambda content: content[:22] + b"\xff" * 4 + content[26:])
    assert "holds 88200 of its 4294967295 frames" in message


def test_a_wav_with_no_samples(refused):
    assert "holds no samples" in refused("in.wav", lambda content: content[:40] + bytes(4))


def test_a_wav_whose_24_bits_could_lie_either_way(refused):
    assert "24-bit samples in 4 bytes" in refused("in.wav", lambda c: c[:32] + b"\x08\0\x18\0" + c[36:])


def test_sphere_with_shorten(refused):
    def compress(content):
        return content[:1024].replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")[:1024] + content[1024:]

    assert "SPHERE with shorten" in refused("a.sph", compress)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (np.random.default_rng(0).bytes(100_000), "is not audio"),
        (b"\xff\xfb\x90\0" + np.random.default_rng(0).bytes(9000), "is not audio"),
        (bytes(100_000), "is not audio"),
    ],
    ids=["empty", "lfs", "html", "random", "one-mpeg-header", "zeros"],
)
def test_what_is_not_audio(refused, content, cause):
    assert cause in refused("a.wav", lambda _: content)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile 'a.aac'\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.aac\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\0\0\x10" + bytes(16)], ids=["bare", "tagged"])
def test_a_playlist_leads_to_no_other_file(shardwave, made, playlist, tag):
    (made / "list.wav").write_bytes(tag + playlist.encode())
    assert "not audio" in shardwave.error("show", "list.wav", "--row", 0, cwd=made)


@pytest.mark.parametrize("container", ["WAV", "AIFF"])
@pytest.mark.parametrize("sample", [np.nan, np.inf, 1e29])
def test_a_sample_that_would_ruin_training(shardwave, tmp_path, container, sample):
    samples = music(1, channels=1)
    samples[0, 30000] = sample
    path = save(tmp_path / "a.wav", samples, subtype="FLOAT", format=container)
    assert "frame 30000 holds the sample" in refusal(shardwave, path)
    assert np.array_equal(decoded(shardwave, path, "--seconds", 0.5), samples[:, :22050])


def test_bad_files_are_counted_and_the_rest_stay_readable(shardwave, tmp_path):
    save(tmp_path / "good.flac", music(0.1))
    (tmp_path / "cut.flac").write_bytes((tmp_path / "good.flac").read_bytes()[:5000])
    assert "cannot be read in 1 of 2 rows" in shardwave("inspect", tmp_path, check=False).stderr
    assert np.array_equal(shardwave.array(tmp_path, 1), music(0.1))
