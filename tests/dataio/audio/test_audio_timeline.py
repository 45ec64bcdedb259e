"""Sound lies where the container's timestamps put it."""

import json
import re
import subprocess

import numpy as np
import pytest
from audio_tools import assert_close, by_ffmpeg, decoded, ffmpeg, refusal, require_ffmpeg, save

RATE = 48000
PICTURE = ("-f", "lavfi", "-i", "color=s=16x16:r=25:d=6")
# Whole packets of every codec here but MPEG's, from 1.024 s to 2.048 s.
HOLE = ("-af", "asetnsamples=1024:p=0,aselect='not(between(n,48,95))'")
VIDEOS = {
    "aac.mp4": "-c:v mpeg4 -c:a aac",
    "fragments.mp4": "-c:v mpeg4 -c:a aac -movflags frag_keyframe+delay_moov",
    "aac.mkv": "-c:v mpeg4 -c:a aac",
    "pcm.mkv": "-c:v mpeg4 -c:a pcm_s16le",
    "opus.webm": "-c:v libvpx -c:a libopus",
    "vorbis.webm": "-c:v libvpx -c:a libvorbis",
    "aac.ts": "-c:v mpeg2video -bf 2 -c:a aac",
    "mp2.mpg": "-c:v mpeg2video -c:a mp2",
    "mp3.flv": "-ar 44100 -c:a libmp3lame",
    "wma.asf": "-c:v wmv2 -c:a wmav2",
    "vorbis.ogv": "-c:v libtheora -c:a libvorbis -page_duration 100000",
}


@pytest.fixture(autouse=True)
def _needs_ffmpeg(shardwave):
    require_ffmpeg(shardwave)


@pytest.fixture(scope="module")
def tone(tmp_path_factory):
    """A hum of 4 s, which is loud from 3 s to 3.5 s."""
    time = np.arange(4 * RATE) / RATE
    samples = np.cos(2 * np.pi * 1000 * time) * np.where((time >= 3) & (time < 3.5), 0.6, 0.05)
    return save(tmp_path_factory.mktemp("timeline") / "tone.wav", samples[None], RATE)


def loud_from_s(samples, rate=RATE):
    return np.argmax(np.abs(samples[0]) > 0.3) / rate


def picture_start_s(path):
    """FFmpeg 5 delays the picture in place of stating the priming."""
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_entries", "stream=start_time,codec_type", path]
    streams = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["streams"]
    starts_s = {stream["codec_type"]: max(0, float(stream["start_time"])) for stream in streams}
    return starts_s["video"] - min(starts_s.values())


def check_crops(shardwave, path, whole, rate, starts_s):
    for start_s in starts_s:
        first = round(start_s * rate)
        crop = decoded(shardwave, path, "--offset", start_s, "--seconds", 1.5)
        assert_close(crop, whole[:, first : first + rate * 3 // 2], 1e-5)


@pytest.mark.parametrize("name", VIDEOS)
def test_sound_that_starts_after_the_picture(shardwave, tone, tmp_path, name):
    path, rate = tmp_path / name, 44100 if "flv" in name else RATE
    ffmpeg(*PICTURE, "-itsoffset", 1.5, "-i", tone, *VIDEOS[name].split(), path)
    whole = decoded(shardwave, path)
    # FFmpeg 5 writes Opus in WebM early by its priming.
    assert loud_from_s(whole, rate) == pytest.approx(4.5, abs=0.008 if "opus" in name else 0.002)
    assert not whole[:, : int(1.4 * rate)].any()
    check_crops(shardwave, path, whole, rate, [0.5, 4])


@pytest.mark.parametrize("name", VIDEOS)
def test_a_gap_in_the_sound_of_a_video(shardwave, tone, tmp_path, name):
    path, rate = tmp_path / name, 44100 if "flv" in name else RATE
    ffmpeg(*PICTURE, "-i", tone, *HOLE, *VIDEOS[name].split(), path)
    whole = decoded(shardwave, path)
    # The decoders of these drop the priming, so the picture is the first to start.
    expected_s = 3 + (0 if re.search("vorbis|opus|wma", name) else picture_start_s(path))
    assert loud_from_s(whole, rate) == pytest.approx(expected_s, abs=0.008 if "opus" in name else 0.002)
    assert not whole[:, int(1.15 * rate) : int(1.95 * rate)].any()
    check_crops(shardwave, path, whole, rate, [0.8, 1.5])


@pytest.mark.parametrize("name", ["a.ogg", "a.opus", "a.oga", "a.m4a", "a.webm"])
def test_a_gap_in_sound_alone(shardwave, tone, tmp_path, name):
    pages = () if name in ("a.m4a", "a.webm") else ("-page_duration", 100_000)
    ffmpeg("-i", tone, *HOLE, *pages, tmp_path / name)
    whole = decoded(shardwave, tmp_path / name)
    assert loud_from_s(whole) == pytest.approx(3, abs=0.002)
    assert whole.shape[1] == pytest.approx(4 * RATE, abs=RATE / 1000)


def test_a_row_of_a_manifest_is_on_the_timeline(shardwave, tone, tmp_path):
    ffmpeg(*PICTURE, "-itsoffset", 1.5, "-i", tone, *VIDEOS["pcm.mkv"].split(), tmp_path / "a.mkv")
    (tmp_path / "m.jsonl").write_text(json.dumps({"audio_filepath": "a.mkv", "offset": 4.5, "duration": 0.5}))
    assert_close(shardwave.array(tmp_path / "m.jsonl", 0), by_ffmpeg(tone, 1)[:, 3 * RATE : 7 * RATE // 2], 0)


def restamped(tone, path, milliseconds):
    """PCM in packets of 20 ms, each stamped `milliseconds` late, which is an expression in its number N."""
    stamps = f"setts=ts=TS+round({milliseconds})".replace(",", r"\,")
    ffmpeg("-i", tone, "-af", "asetnsamples=960", "-c:a", "pcm_s16le", path.with_suffix(".mkv"))
    ffmpeg("-i", path.with_suffix(".mkv"), "-c", "copy", "-bsf:a", stamps, path)
    return path


@pytest.mark.parametrize(
    "milliseconds",
    [
        "mod(N*N*7,19)",
        "15*mod(N,2)",
        "25*sin(N/9)",
        "18*eq(N,199)",
        "between(N,50,64)*(65-N)*19",
        "N/5",
    ],
    ids=["random", "alternating", "wandering", "last", "stall", "drift"],
)
def test_jitter_is_no_gap(shardwave, tone, tmp_path, milliseconds):
    assert_close(decoded(shardwave, restamped(tone, tmp_path / "a.mka", milliseconds)), by_ffmpeg(tone, 1), 0)


def test_every_lost_packet_is_silence_of_its_length(shardwave, tone, tmp_path):
    path = restamped(tone, tmp_path / "a.mka", "20*floor(N/5)")
    expected = np.pad(by_ffmpeg(tone, 1).reshape(-1, 4800), [(0, 0), (0, 960)]).reshape(1, -1)[:, :-960]
    assert_close(decoded(shardwave, path), expected, 0)
    check_crops(shardwave, path, expected, RATE, [0.11, 2.05])


def test_a_gap_among_jitter(shardwave, tone, tmp_path):
    path = restamped(tone, tmp_path / "a.mka", "mod(N*N*7,19)+300*gte(N,70)")
    assert loud_from_s(decoded(shardwave, path)) == pytest.approx(3.3, abs=0.02)


def test_gaps_beyond_the_limit_are_refused(shardwave, tone, tmp_path):
    assert "24 hours" in refusal(shardwave, restamped(tone, tmp_path / "a.mka", "1e8*gte(N,70)"))


@pytest.mark.parametrize("name", ["a.m4a", "a.mka", "a.ts", "a.ogg", "a.opus"])
def test_sound_alone_starts_with_its_first_sample(shardwave, tone, tmp_path, name):
    ffmpeg("-itsoffset", 7, "-i", tone, tmp_path / name)
    assert decoded(shardwave, tmp_path / name).shape[1] == pytest.approx(4 * RATE, abs=2048)


@pytest.mark.parametrize("second_from_s", [0, 5000])
def test_a_broadcast_whose_clock_is_set_goes_straight_on(shardwave, tone, tmp_path, second_from_s):
    parts = [
        ffmpeg("-i", tone, "-c:a", "mp2", "-output_ts_offset", offset_s, "-f", "mpegts", "-")
        for offset_s in (0, second_from_s)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert decoded(shardwave, tmp_path / "a.ts").shape == by_ffmpeg(tmp_path / "a.ts", 1).shape


def test_a_long_gap_in_a_broadcast_whose_picture_goes_on(shardwave, tone, tmp_path):
    picture = ("-f", "lavfi", "-i", "color=s=16x16:r=25:d=24")
    ffmpeg(
        *picture, "-i", tone, "-af", "asetpts='PTS+gte(T,2)*20/TB'", "-pes_payload_size", 0, tmp_path / "a.ts"
    )
    assert loud_from_s(decoded(shardwave, tmp_path / "a.ts")) == pytest.approx(23, abs=0.02)


def test_pieces_joined_without_encoding_keep_their_times(shardwave, tone, tmp_path):
    ffmpeg("-i", tone, "-t", 0.9, tmp_path / "quiet.m4a", tmp_path / "tone.m4a")
    (tmp_path / "list").write_text("file quiet.m4a\nduration 0.9\n" * 8 + "file tone.m4a\n")
    ffmpeg("-f", "concat", "-i", tmp_path / "list", "-c", "copy", tmp_path / "a.m4a")
    whole = decoded(shardwave, tmp_path / "a.m4a")
    sought = by_ffmpeg(tmp_path / "a.m4a", 1, "-ss", 9)
    assert loud_from_s(whole) == pytest.approx(9 + loud_from_s(sought), abs=0.012)
    check_crops(shardwave, tmp_path / "a.m4a", whole, RATE, [0.85, 3])


@pytest.mark.parametrize(("codec", "priming"), [("aac", 1024), ("libmp3lame", 1105), ("ac3", 256)])
def test_priming_that_matroska_states(shardwave, tone, tmp_path, codec, priming):
    path = tmp_path / "a.mka"
    ffmpeg("-i", tone, "-c:a", codec, "-write_crc32", 0, path)
    content = bytearray(path.read_bytes())
    if b"\x56\xaa" not in content[: content.index(b"\x1f\x43\xb6\x75")].split(b"\x73\xc5\x88")[1][8:40]:
        # FFmpeg 5 writes no CodecDelay. It takes the place of the TrackUID.
        at = content.index(b"\x73\xc5\x88")
        content[at : at + 11] = b"\x56\xaa\x88" + round(priming * 1e9 / RATE).to_bytes(8, "big")
        path.write_bytes(content)
    assert_close(decoded(shardwave, path)[:, RATE : 2 * RATE], by_ffmpeg(tone, 1)[:, RATE : 2 * RATE], 0.004)
    assert loud_from_s(decoded(shardwave, path)) == pytest.approx(3, abs=0.0002)


@pytest.mark.parametrize("codec", ["aac", "libmp3lame", "libopus"])
@pytest.mark.parametrize("flags", ["frag_keyframe+delay_moov", "dash+delay_moov"])
def test_priming_that_a_fragmented_mp4_states(shardwave, tone, tmp_path, codec, flags):
    fragments = ("-movflags", flags, "-frag_duration", 500_000, tmp_path / "a.mp4")
    ffmpeg("-i", tone, "-c:a", codec, tmp_path / "plain.mp4", "-c:a", codec, *fragments)
    assert_close(
        decoded(shardwave, tmp_path / "a.mp4")[:, : 4 * RATE], decoded(shardwave, tmp_path / "plain.mp4")
    )
