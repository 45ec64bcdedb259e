"""Which stretch of its file a row means."""

import json

import numpy as np
import pytest
from built import package
from manifest_files import RATE, jsonl, saved, spans_of, split_of, write_clock


@pytest.fixture
def table(tmp_path):
    """Writes a table whose rows all name one file of 10 s."""
    write_clock(tmp_path / "a.wav")

    def write(header, *rows):
        return saved(
            tmp_path / "rows.csv", "".join([f"path,{header}\n", *(f"a.wav,{row}\n" for row in rows)])
        )

    return write


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset,offset", "2,3.5"),
        ("offset,onset", "3.5,2"),
        ("Onset (ms),Offset (ms)", "2000,3500"),
        ("event_onset,event_offset", "2,3.5"),
        ("onset_time,offset_time,duration", "2,3.5,1.5"),
        ("onset,duration", "2,1.5"),
        ("begin_time,duration", "2,1.5"),
        ("Begin Time (s),End Time (s),Low Freq (Hz),Delta Time (s)", "2,3.5,300,1.5"),
        ("Begin \uff08s\uff09,End\xa0Time", "2,3.5"),
        ("startMs,endMs", "2000,3500"),
        ("STARTTIMEMS,ENDTIMEMS", "2000,3500"),
        ("start_time_in_seconds,durationMillis", "2,1500"),
        ("start_offset,end_offset", "2,3.5"),
        ("t_start,t_end", "2,3.5"),
        ("tbeg,tdur", "2,1.5"),
        ("from_sec,to_sec", "2,3.5"),
        ("segment.start,segment.end", "2,3.5"),
        ("start_us,end_us", "2000000,3500000"),
        ("start_sample,stop_sample", "16000,28000"),
        ("start_sample,num_samples", "16000,12000"),
        ("start_sample,end_sample,sample_rate", "48000,84000,24000"),
        ("start,length", "2,1.5"),
        ("start,end,clip_duration", "2,3.5,10"),
        ("start,end,start_frame,stop_frame", "2,3.5,50,87"),
        ("start_sample,stop_sample,start_timestamp,stop_timestamp", "48000,84000,00:00:02.000,00:00:03.500"),
        ("start,end", "00:00:02.000,00:00:03.500"),
        ("start,end", '"0:00:02,0","0:03,5"'),
        ("start_ms,duration", "0:02,0 days 00:00:01.500000"),
        ("duration,start,stop", "1.5,16000,28000"),
        ("duration,start,stop", "1.5,2000,3500"),
        ("duration_ms,start,stop", "1500,16000,28000"),
        ("duration,start,end", "1500,2,3.5"),
        ("duration,start,end", "10,2,3.5"),
    ],
)
def test_times_are_read_by_the_parts_of_their_names(shardwave, table, header, cells):
    assert spans_of(shardwave, table(header, cells)) == [(2, 3.5)]


@pytest.mark.parametrize(
    ("header", "cells", "naming"),
    [
        ("speech_start,speech_end", "2,3.5", ["--offset-field=speech_start"]),
        ("from,to", "2,3.5", ["--offset-field=from"]),
        ("t0,t1", "2,3.5", ["--offset-field=t0", "--end-field=t1"]),
        ("start_frame,end_frame", "16000,28000", ["--time-unit=samples"]),
        ("clip_start,event_start,event_end", "1,2,3.5", ["--offset-field=event_start"]),
        ("start,end,onset,offset", "1,9,2,3.5", ["--offset-field=onset"]),
        ("start,end,onset,offset", "2,3.5,0,1", ["--offset-field=start"]),
        ("time,duration", "2,1.5", ["--offset-field=time"]),
        ("debut,end", "2,3.5", ["--offset-field=debut"]),
        ("start,vad_end", "2,3.5", ["--end-field=vad_end"]),
        ("start,offset", "2,3.5", ["--end-field=offset"]),
    ],
)
def test_a_time_that_is_not_understood_stops_the_open(shardwave, table, header, cells, naming):
    source = table(header, cells)
    message = shardwave.error("inspect", source, status=2)
    assert "rows.csv" in message
    assert "-field" in message
    assert spans_of(shardwave, source, *naming) == [(2, 3.5)]
    assert spans_of(shardwave, source, "--offset-field=none", "--duration-field=none") == [(0, 10)]
    assert split_of(shardwave, source, "--path-field=none")["rows"] == 1


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("created_at,timestamp,upload_time,time", "2024-03-01,1709251200,17,14:30"),
        ("start_date,end_date,start_year", "20240301,20240302,2024"),
        ("start_time,end_time", "2024-03-01T10:00:00,2024-03-01T10:00:10"),
        ("start_time,end_time", '1 Mar 2024 10:00,"March 1, 2024"'),
        ("recording_start,start_timestamp", "01/03/2024 10:00,1709251200"),
        ("utc_offset,dc_offset,answer_start,end_char", "2,0.01,3,9"),
        ("from,to,send,weekend,signal_to_noise", "en,de,1,0,20"),
        ("length,num_samples,total_duration,text_len", "3,5,7,2"),
        ("onset,ending", "soft,fade"),
        ("num_onsets,onsets,n_start,numOffsets", "3,4,5,6"),
        ("onset_rate,snr_offset,volume_offset,front_end", "3,4,5,6"),
    ],
)
def test_other_fields_do_not(shardwave, table, header, cells):
    assert spans_of(shardwave, table(header, cells)) == [(0, 10)]


@pytest.mark.parametrize(
    "header",
    ["line_start_time,line_end_time", "label_start,label_end", "verse_start_ms,verse_end_ms", "start1,end1"],
)
def test_times_of_something_else_are_not_passed_over(shardwave, table, header):
    assert "--offset-field" in shardwave("inspect", table(header, "2,3.5"), check=False).stderr
    assert shardwave("show", table(header, "2,3.5"), "--row=0", check=False).returncode != 0


@pytest.mark.parametrize(
    ("header", "rows", "unit"),
    [
        ("start,stop", ["0,24000", "24000,48000"], "samples"),
        ("start,stop", ["0,3000", "3000,6000"], "ms"),
        ("duration,start,stop", ["10.0,0,24000", "10.0,24000,48000"], "samples"),
        ("duration,start,stop", ["24000,0,24000", "24000,24000,48000"], "samples"),
    ],
)
def test_a_unit_that_nothing_settles_is_asked_for(shardwave, table, header, rows, unit):
    source = table(header, *rows)
    assert "--time-unit" in shardwave.error("show", source, "--row=0")
    assert spans_of(shardwave, source, f"--time-unit={unit}") == [(0, 3), (3, 6)]


def test_a_row_that_fits_by_chance_is_refused_with_the_others(shardwave, table):
    source = table("start,end", "1,9", "2000,2500", "4000,4800")
    assert "most rows fit no better" in shardwave.error("show", source, "--row=0")


def test_the_unit_is_checked(shardwave, table, tmp_path):
    source = table("start,duration", "16000,1.5")
    assert "'frames' is no unit" in shardwave.error("inspect", source, "--time-unit=frames", status=2)
    assert "no number of samples" in shardwave.error("show", source, "--row=0", "--time-unit=samples")
    assert "does not apply" in shardwave.error("inspect", tmp_path / "a.wav", "--time-unit=ms", status=2)


@pytest.mark.parametrize("scale", [1, 1000])
def test_times_of_origin_do_not_cut_a_clip_again(shardwave, tmp_path, scale):
    clips = [(30, 4), (1, 4), (0, 4), (2.5, 4.03), (1, 3.2)]
    rows = [
        {
            "path": write_clock(tmp_path / f"{i}.wav", seconds).name,
            "start": at * scale,
            "end": (at + 4) * scale,
        }
        for i, (at, seconds) in enumerate(clips)
    ]
    assert spans_of(shardwave, saved(tmp_path / "m.jsonl", jsonl(rows))) == [(0, s) for _, s in clips]


def test_a_start_of_any_name_is_harmless_if_the_files_are_cut(shardwave, table):
    assert spans_of(shardwave, table("source_start,source_end", "30,40")) == [(0, 10)]
    assert "'source_start'" in shardwave.error("inspect", table("source_start,source_end", "3,4"), status=2)


def test_clips_and_recordings_in_one_manifest(shardwave, table, tmp_path):
    rows = [{"path": "a.wav", "offset": offset, "duration": 2} for offset in (1, 3, 5)]
    rows += [
        {"path": write_clock(tmp_path / f"{at}.wav", 2).name, "offset": at, "duration": 2} for at in (1, 60)
    ]
    expected = [(1, 3), (3, 5), (5, 7), (0, 2), (0, 2)]
    assert spans_of(shardwave, saved(tmp_path / "m.jsonl", jsonl(rows))) == expected


def test_windows_as_long_as_their_file_are_still_windows(shardwave, table):
    assert spans_of(shardwave, table("offset,duration", "0,10", "5,10")) == [(0, 10), (5, 10)]


def test_the_old_reading_gives_the_old_spans(shardwave, table):
    assert spans_of(shardwave, table("onset,offset", "2,3.5"), "--old-reading") == [(3.5, 10)]
    assert spans_of(shardwave, table("begin_time,start_frame", "2,3"), "--old-reading") == [(0, 10)]
    assert spans_of(shardwave, table("offset,duration", "4,10"), "--old-reading") == [(4, 10)]
    assert spans_of(
        shardwave, table("id,offset", "a,4"), "--old-reading", "--files=b={id}.wav", "--column=b"
    ) == [(0, 10)]


def test_a_dataset_json_reads_times_as_a_manifest_does(shardwave, table, tmp_path):
    def described(header, cells, **keys):
        columns = {"audio": {"storage": "files", "pattern": "{path}"}}
        split = {"metas": table(header, cells).name, "columns": columns, **keys}
        document = {"format": "shardwave-dataset", "version": 1, "splits": {"train": split}}
        return saved(tmp_path / "dataset.json", json.dumps(document))

    assert spans_of(shardwave, described("onset,offset", "2,3.5")) == [(2, 3.5)]
    assert spans_of(shardwave, described("start,end", "2000,3500", time_unit="ms")) == [(2, 3.5)]
    assert spans_of(shardwave, described("start,end", "2000,3500"), "--time-unit=ms") == [(2, 3.5)]
    assert spans_of(shardwave, described("start,end", "30,40")) == [(0, 10)]
    assert spans_of(shardwave, described("start_time", "30")) == [(0, 10)]
    assert '"offset_field": "none"' in shardwave.error("inspect", described("t0,t1", "2,3.5"), status=2)
    assert spans_of(shardwave, described("t0,t1", "2,3.5", offset_field="t0", end_field="t1")) == [(2, 3.5)]
    assert spans_of(shardwave, described("t0,t1", "2,3.5"), "--offset-field=none") == [(0, 10)]
    assert spans_of(shardwave, described("t0,t1", "2,3.5", offset_field="none")) == [(0, 10)]


def test_show_the_loader_and_prepare_agree(shardwave, table, tmp_path):
    sw = package()
    source = table("duration,start,stop", "3.0,0,24000", "3.0,24000,48000")
    expected = (np.arange(6 * RATE) / (128 * RATE)).astype("f4").reshape(2, 1, -1)
    shardwave("prepare", source, tmp_path / "out", "--encoding=float32", "--val-fraction=0")
    for rows in (source, tmp_path / "out"):
        np.testing.assert_array_equal([shardwave.array(rows, row) for row in range(2)], expected)
        (batch,) = sw.Loader(rows, batch_size=2, seconds=3, evaluate=True, framework="numpy")
        np.testing.assert_array_equal(batch["audio"], expected)
        assert shardwave.json("verify", rows, "--deep")["ok"]


def test_a_state_of_the_old_rows_resumes_only_with_them(table):
    sw = package()

    def loader(source, **options):
        return sw.Loader(sw.Dataset(source, **options), batch_size=1, seconds=1, framework="numpy")

    source = table("offset,duration", "2,1.5")
    loader(source).load_state_dict(loader(source, old_reading=True).state_dict())
    source = table("onset,offset", "2,3.5")
    with pytest.raises(sw.UsageError):
        loader(source).load_state_dict(loader(source, old_reading=True).state_dict())
