import copy
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from python_inputs import output_of, run_script, start_script
from recipe_inputs import each_once, global_slots, slots_of, speech_clips, unpadded, write_rows

import shardwave
from shardwave import transforms as T


def tokenize(row, rng):
    return {
        "labels": [ord(letter) for letter in row["text"]],
        "who": row["speaker"].upper(),
        "draw": rng.random(),
    }


def first_batch(source, function, **options):
    return shardwave.Loader(
        source, batch_size=4, shuffle="none", transforms=[T.Map(function)], **options
    ).next()


@pytest.mark.parametrize("processes", [None, 0, 1])
def test_it_adds_padded_ids_texts_and_numbers_from_the_rows_text_and_fields(speech, processes):
    slots = each_once(speech, transforms=[T.Map(tokenize, processes=processes)])
    for row, slot in slots.items():
        assert bytes(unpadded(slot, "labels").tolist()).decode() == "word " * (1 + row % 4)
        assert set(slot["labels"][slot["labels_length"] :]) <= {-100}
        assert slot["labels"].shape == (20,)
        assert slot["who"] == f"VOICE {row % 3}"
    assert len({slot["draw"] for slot in slots.values()}) == 24


def test_it_runs_in_other_processes_whose_global_generators_follow_the_slot(speech):
    def draw(row):
        return {"draws": [random.random(), np.random.rand()]}

    assert os.getpid() not in first_batch(speech, lambda row: {"process": os.getpid()})["process"]
    one, two = (
        global_slots(speech, 2, ranks, global_batch_size=6, transforms=[T.Map(draw)])[0] for ranks in (1, 2)
    )
    assert one == two
    assert len({slot["draws"] for slots in one for slot in slots}) == 12


def test_padding_and_the_time_axis_can_be_chosen(speech):
    def frames(row):
        return {"frames": np.ones((row["row"], 3), np.float32), "ids": list(range(row["row"]))}

    options = {"time_axis": 0, "padding": {"frames": -1.5, "ids": 7}, "pad_to": {"ids": 5}}
    batch = shardwave.Loader(
        speech, batch_size=4, shuffle="none", transforms=[T.Map(frames, **options)]
    ).next()
    assert batch["frames"][:, :, 0].tolist() == [[1] * row + [-1.5] * (3 - row) for row in range(4)]
    assert batch["ids"].tolist() == [[*range(row)] + [7] * (5 - row) for row in range(4)]
    with pytest.raises(
        shardwave.UsageError, match=r"\(row 6\): its 'ids' has a length of 6, but is to be padded to 5"
    ):
        each_once(speech, transforms=[T.Map(frames, **options)])


def in_place(row):
    row["audio"] *= 2
    return row


def by_item(row):
    row["audio"] = row["audio"] * 2
    return row


@pytest.mark.parametrize(
    "double",
    [
        in_place,
        by_item,
        lambda row: {**row, "audio": 2 * row["audio"]},
        lambda row: {"audio": 2.0 * row["audio"][0].astype(float)},
    ],
)
def test_audio_may_be_changed_in_any_usual_way_and_nothing_else_is_added(speech, double):
    batch = first_batch(speech, double)
    assert batch.keys() == first_batch(speech, lambda row: {}).keys()
    for slot in slots_of(batch):
        np.testing.assert_array_equal(unpadded(slot), 2 * speech_clips()[slot["row"]])


def stripped_by_update(row):
    row.update(text=row["text"].strip())
    return row


def stripped_in(make_copy):
    def strip(row):
        twin = make_copy(row)
        twin["text"] = row["text"].strip()
        return twin

    return strip


@pytest.mark.parametrize(
    "strip",
    [
        stripped_by_update,
        lambda row: row | {"text": row["text"].strip()},
        stripped_in(lambda row: row.copy()),
        stripped_in(copy.copy),
        stripped_in(copy.deepcopy),
    ],
)
def test_a_text_that_is_set_joins_the_batch_even_where_it_stays_the_same(tmp_path, strip):
    rows = write_rows(tmp_path, [{"text": text, "other": "x"} for text in ("aa", "bb ", "cc", " dd")])
    batch = first_batch(rows, strip)
    assert batch["text"] == ["aa", "bb", "cc", "dd"]
    assert batch.keys() - first_batch(rows, lambda row: {}).keys() == {"text"}


def test_unsigned_labels_are_padded_with_what_losses_leave_out(speech):
    def labels(row):
        return {"labels": np.full(row["row"], 50_000, np.uint16)}

    assert first_batch(speech, labels)["labels"].tolist() == [
        [50_000] * row + [-100] * (3 - row) for row in range(4)
    ]
    with pytest.raises(shardwave.UsageError, match="'labels' is uint16, which cannot be padded with -100"):
        first_batch(speech, labels, dtypes={"labels": "uint16"})


@pytest.mark.parametrize("setting", ["padding", "pad_to"])
def test_padding_for_an_array_that_is_not_there_is_refused(speech, setting):
    with pytest.raises(shardwave.UsageError, match="is to pad 'label', but tokenize gives no such array"):
        each_once(speech, transforms=[T.Map(tokenize, **{setting: {"label": 30}})])


def test_it_pads_what_an_earlier_transform_added(speech):
    slots = each_once(speech, transforms=[T.Mel(), T.Map(lambda row: row, pad_to={"mel": 100})])
    for row, plain in each_once(speech, transforms=[T.Mel()]).items():
        assert slots[row]["mel"].shape == (80, 100)
        np.testing.assert_array_equal(unpadded(slots[row], "mel"), unpadded(plain, "mel"))


def test_a_text_field_of_the_batch_is_not_hidden_by_the_number_of_the_source(tmp_path):
    rows = write_rows(tmp_path, [{"source": "podcast"}] * 4)
    batch = first_batch(rows, lambda row: {"seen": row["source"]}, text_fields="source")
    assert batch["seen"] == ["podcast"] * 4


def test_whole_columns_may_name_a_transcript_that_is_only_a_field(tmp_path):
    rows = write_rows(tmp_path, [{"text": "a", "sentence": "word " * row} for row in range(4)])
    batch = first_batch(
        rows, lambda row: {"letters": len(row["sentence"])}, seconds=0.005, whole_columns="sentence"
    )
    assert batch["letters"].tolist() == [0, 5, 10, 15]


def test_later_transforms_get_what_it_has_trimmed_and_it_may_change_fields(speech):
    def trim(row):
        return {"audio": row["audio"][:, :3200], "speaker": row["speaker"] + 10, "text": row["text"].strip()}

    slots = each_once(
        speech, columns=["audio", "text"], class_fields="speaker", transforms=[T.Map(trim), T.Mel()]
    )
    for row, slot in slots.items():
        assert (slot["audio_length"], slot["mel_length"], slot["speaker"], slot["text"][-1]) == (
            3200,
            20,
            row % 3 + 10,
            "d",
        )
        assert not slot["audio"][:, 3200:].any()


def test_a_rejected_row_is_replaced_or_masked_and_is_not_bad(speech):
    keep_few = T.Map(lambda row: {"ids": [row["row"]]} if row["row"] % 12 == 0 else None)
    loader = shardwave.Loader(speech, batch_size=6, seconds=0.1, transforms=[keep_few])
    for batch in loader:
        assert set(batch["row"]) <= {0, 12}
        assert batch["ids"][:, 0].tolist() == batch["row"].tolist()
        assert batch.bad_rows == []
    batches = list(shardwave.Loader(speech, batch_size=4, evaluate=True, transforms=[keep_few]))
    assert [batch["mask"].sum() for batch in batches] == [1, 0, 0, 1, 0, 0]
    assert all(
        batch["ids"].shape == (4, 1) and batch["ids_length"].tolist() == batch["mask"].tolist()
        for batch in batches
    )
    with pytest.raises(shardwave.UsageError, match="a transform rejects it, and all 23 rows"):
        first_batch(speech, lambda row: None, seconds=0.1)


def forgets_to_return(row):
    row["ids"] = [1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda row: {"ratio": 1 / (row["row"] - 2)},
            r"\(row 2\): <lambda> raised ZeroDivisionError: .*test_map.py:\d+",
        ),
        (lambda row: exit(3), "raised SystemExit"),
        (lambda row: row["words"], "the row has no 'words', but path, text"),
        (lambda row: [1, 2], "returned a list; return a dict"),
        (forgets_to_return, "changed the row and returned None"),
        (lambda row: {"ids": [[1], [2, 3]]}, "made 'ids' a list that no batch can hold"),
        (lambda row: {"words": ["a", "b"]}, "made 'words' a list that no batch can hold"),
        (lambda row: {"step": 1}, "cannot add a column called 'step'"),
        (lambda row: {"audio_length": 1}, "two arrays called 'audio_length'"),
        (lambda row: {"audio": np.zeros(10**5)}, "does not fit its float32"),
        (
            lambda row: {"ids": [1]} if row["row"] else {},
            r"\(row 1\): the transforms gave it \[ids\], but row 0 \[\]",
        ),
        (lambda row: {"level": row["row"] or 0.5}, r"is int64 \(\), but another row's is float64"),
    ],
)
def test_a_fault_names_the_row_and_the_cause_even_where_bad_rows_are_replaced(speech, function, message):
    with pytest.raises(shardwave.UsageError, match=message):
        first_batch(speech, function, on_bad_row="substitute")


def test_a_data_error_or_a_nan_makes_the_row_bad(speech):
    def judge(row):
        if row["row"] == 1:
            raise shardwave.DataError("is garbled")
        return {"level": np.nan if row["row"] == 2 else 1.0}

    with pytest.raises(shardwave.DataError, match=r"\(row 1\): is garbled"):
        first_batch(speech, judge)
    assert {bad.row for bad in first_batch(speech, judge, on_bad_row="substitute").bad_rows} == {1, 2}


def test_a_transcript_is_kept_from_a_crop_that_it_would_not_match(speech):
    with pytest.raises(shardwave.UsageError, match=r"has no 'text'.*whole_columns"):
        first_batch(speech, tokenize, seconds=0.1)
    assert first_batch(speech, tokenize, seconds=0.1, whole_columns="text")["labels_length"].tolist() == [
        5,
        10,
        15,
        20,
    ]


def test_a_state_notices_other_code_but_not_a_comment(speech, tmp_path):
    def loader_with(body, **options):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
        file.write_text(f"def scale(row):\n    {body}\n")
        names = {}
        exec(compile(file.read_text(), file, "exec"), names)
        return shardwave.Loader(speech, batch_size=4, transforms=[T.Map(names["scale"], **options)])

    state = loader_with("return {'gain': 2}").state_dict()
    loader_with('return {"gain":  2}  # twice').load_state_dict(state)
    with pytest.raises(shardwave.UsageError, match=r"another map, whose version was .*new_transforms"):
        loader_with("return {'gain': 3}").load_state_dict(state)
    loader_with("return {'gain': 3}", version="1").load_state_dict(
        loader_with("return {}", version="1").state_dict()
    )


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_killed_worker_is_an_error_and_closing_ends_the_others(speech):
    loader = shardwave.Loader(
        speech, batch_size=8, threads=2, transforms=[T.Map(lambda row: {"process": os.getpid()}, processes=1)]
    )
    os.kill(loader.next()["process"][0], signal.SIGKILL)
    with pytest.raises(shardwave.IoError, match=r"\(row \d+\): the process that ran Map's <lambda> has died"):
        [loader.next_endless() for _ in range(20)]
    for end in (shardwave.Loader.close, lambda _: None):
        loader = shardwave.Loader(
            speech, batch_size=8, transforms=[T.Map(lambda row: {"process": os.getpid()})]
        )
        workers = set(loader.next()["process"])
        assert all(map(is_running, workers))
        end(loader)
        if end is not shardwave.Loader.close:
            del loader
        assert not any(map(is_running, workers))


STUCK = """
    import os, time
    def stuck(row):
        os.write(1, f"{os.getpid()}\\n".encode())
        time.sleep(1000)
    transform = sw.transforms.Map(stuck, processes=int(sys.argv[2]))
    loader = sw.Loader(sys.argv[1], batch_size=4, transforms=[transform])
"""


@pytest.mark.parametrize("processes", [1, 0])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stuck_function_neither_holds_up_ctrl_c_nor_outlives_the_job(speech, number, processes):
    job = start_script(STUCK + "    loader.next()", speech, processes)
    worker = int(job.stdout.readline())
    job.send_signal(number)
    _, errors = output_of(job, -number)
    assert errors.count("KeyboardInterrupt") == (number == signal.SIGINT)
    while is_running(worker):
        time.sleep(0.05)


@pytest.mark.parametrize("processes", [1, 0])
def test_a_program_exits_while_its_function_is_stuck(speech, processes):
    assert run_script(STUCK + "    assert not loader.wait(0.5)", speech, processes)[1] == ""


@pytest.mark.parametrize(("name", "options"), [("accent", {"seconds": 0.1}), ("sentence", {})])
def test_other_missing_items_are_not_blamed_on_the_crop(speech, name, options):
    with pytest.raises(shardwave.UsageError, match=f"has no '{name}'") as raised:
        first_batch(speech, lambda row: {"seen": row[name]}, **options)
    assert "whole_columns" not in str(raised.value)
