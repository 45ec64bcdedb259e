"""Classes, lists, captions, balance and weights by hours."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from recipe_inputs import each_once, global_slots, slots_of, voice, write_clips, write_rows

import shardwave


def column(source, name, **options):
    return [slot[name].tolist() for slot in each_once(source, **options).values()]


def drawn(loader, steps, name):
    return Counter(value for _ in range(steps) for value in np.asarray(loader.next_endless()[name]).tolist())


def test_classes_are_sorted_and_the_same_for_all_splits_and_filters(tmp_path):
    rows = [
        {"animal": name, "split": split}
        for split, names in [("train", ["owl", "cat", " owl", None, ""]), ("val", ["owl", "dog"])]
        for name in names
    ]
    source = write_rows(tmp_path / "one", rows)
    for options, expected in [
        ({}, [2, 0, 2, -1, -1]),
        ({"split": "val"}, [2, 1]),
        ({"where": "animal=cat"}, [0]),
    ]:
        loader = shardwave.Loader(source, batch_size=1, class_fields="animal", **options)
        assert loader.classes("animal") == ["cat", "dog", "owl"]
        assert loader.next()["animal"].dtype == np.int64
        assert column(source, "animal", class_fields="animal", **options) == expected


def test_numbers_sort_by_value_however_they_are_written(tmp_path):
    source = write_rows(tmp_path, [{"digit": value} for value in [10, "2", 2.0, "10.0", 0, 1, -1]])
    assert shardwave.Loader(source, batch_size=1, class_fields="digit").classes("digit") == [
        "0",
        "1",
        "2",
        "10",
    ]
    assert column(source, "digit", class_fields="digit") == [3, 2, 2, 3, 0, 1, -1]


def test_given_classes_keep_their_order_and_another_is_a_bad_row(tmp_path):
    source = write_rows(tmp_path, [{"animal": "owl"}, {"animal": "cat"}])
    assert column(source, "animal", class_fields="animal", classes={"animal": ["owl", "dog", "cat"]}) == [
        0,
        2,
    ]
    with pytest.raises(
        shardwave.DataError,
        match=r"rows.jsonl:2 \(row 1\): 'animal' is 'cat', which is not among its classes",
    ):
        column(source, "animal", class_fields="animal", classes={"animal": ["owl"]})


def test_given_classes_may_be_written_as_the_rows_write_them(tmp_path):
    rows = write_rows(tmp_path, [{"stars": stars} for stars in (1.0, 1.5, 2.0)])
    assert column(rows, "stars", class_fields="stars", classes={"stars": [2.0, 1.5, 1.0]}) == [2, 1, 0]


@pytest.mark.parametrize(
    ("option", "expected"), [("class_fields", [[0, 1, 1], [1, 0, 0]]), ("number_fields", [[5, 7], [3, 0]])]
)
def test_a_parquet_column_of_lists_of_numbers_may_be_a_field(tmp_path, option, expected):
    sound = write_rows(tmp_path / "clip", []).with_name("clip.wav").read_bytes()
    table = pa.table({"audio": [{"bytes": sound, "path": "clip.wav"}] * 2, "labels": [[5, 7], [3]]})
    pq.write_table(table, tmp_path / "rows.parquet")
    assert column(tmp_path / "rows.parquet", "labels", seconds=0.005, **{option: "labels"}) == expected


def test_a_mixture_has_the_classes_of_all_sources(tmp_path):
    sources = [write_rows(tmp_path / name, [{"animal": name}]) for name in ("owl", "cat")]
    batch = shardwave.Loader(sources, batch_size=2, evaluate=True, class_fields="animal").next()
    assert batch["animal"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("values", "separator"),
    [
        ([["b", "a"], "c", [], None], None),
        (["['b', 'a']", '["c"]', "[]", ""], None),
        (["b, a", "c", "", None], ","),
        (["b|a|b", "c", "", None], "|"),
    ],
)
def test_lists_of_labels_are_multi_hot_rows(tmp_path, values, separator):
    source = write_rows(tmp_path, [{"tags": value} for value in values])
    assert column(source, "tags", class_fields="tags", class_separator=separator) == [
        [1, 1, 0],
        [0, 0, 1],
        [0, 0, 0],
        [0, 0, 0],
    ]


def test_texts_that_may_hold_several_labels_are_refused_but_names_with_commas_are_not(tmp_path):
    source = write_rows(
        tmp_path, [{"tags": tags, "who": who} for tags, who in [("Dog,Bark", "Li, Jo"), ("Dog", "Roe, Al")]]
    )
    with pytest.raises(
        shardwave.UsageError, match=r"such as 'Dog,Bark', which may be one label or several.*class_separator"
    ):
        column(source, "tags", class_fields="tags")
    assert column(source, "tags", class_fields="tags", class_separator="none") == [1, 0]
    assert column(source, "who", class_fields="who") == [0, 1]


def test_labels_that_differ_in_case_are_one_class_or_two_as_the_classes_say(tmp_path):
    source = write_rows(tmp_path, [{"key": name} for name in ["a", "A", "b", "#N/A"]])
    for options in ({"class_fields": "key"}, {"balance": "key"}):
        with pytest.raises(shardwave.UsageError, match="both 'A' and 'a', which may be one class or two"):
            shardwave.Loader(source, batch_size=1, **options)
    assert column(source, "key", class_fields="key", classes={"key": ["a", "A", "B"]}) == [0, 1, 2, -1]
    options = {"class_fields": "key", "classes": {"key": ["a", "b"]}}
    assert column(source, "key", **options) == [0, 0, 1, -1]
    counts = drawn(shardwave.Loader(source, batch_size=4, balance="key", **options), 300, "key")
    assert all(count == pytest.approx(400, abs=40) for count in counts.values())


def test_accents_match_however_they_are_encoded_and_a_full_stop_is_asked_about(tmp_path):
    source = write_rows(
        tmp_path, [{"who": who, "what": what} for who, what in [("Zo\u00eb", "dog"), ("Zoe\u0308", "dog.")]]
    )
    assert column(source, "who", class_fields="who") == [0, 0]
    with pytest.raises(shardwave.UsageError, match="may be one class or two"):
        column(source, "what", class_fields="what")


def test_a_state_notices_other_classes(tmp_path):
    source = write_rows(tmp_path, [{"animal": "owl"}])
    state = shardwave.Loader(source, batch_size=1, class_fields="animal").state_dict()
    with pytest.raises(shardwave.UsageError, match="before the classes of 'animal' changed"):
        shardwave.Loader(
            source, batch_size=1, class_fields="animal", classes={"animal": ["cat", "owl"]}
        ).load_state_dict(state)


@pytest.mark.parametrize(
    "values",
    [
        [None, [1, 2**60], [3], []],
        ["", "[1, 1152921504606846976]", "[ 3 ]", "[]"],
        [None, "[1\n 1152921504606846976]", 3, ""],
    ],
)
def test_lists_of_numbers_are_padded(tmp_path, values):
    source = write_rows(tmp_path, [{"ids": value} for value in values])
    options = {"number_fields": "ids", "dtypes": {"ids": "int64"}}
    assert column(source, "ids", **options) == [[0, 0], [1, 2**60], [3, 0], [0, 0]]
    assert column(source, "ids_length", **options) == [0, 2, 1, 0]


@pytest.mark.parametrize(
    ("row", "fields"),
    [
        ({"captions": ["a", "", "[b]", None, "c"]}, "captions"),
        ({"caption_2": "[b]", "caption_1": "a", "Caption 3": "c", "caption_4": None}, "caption"),
    ],
)
def test_one_of_several_captions_comes_at_random_and_the_first_in_an_evaluation(tmp_path, row, fields):
    source = write_rows(tmp_path, [row] * 10)
    counts = drawn(shardwave.Loader(source, batch_size=10, caption_fields=fields), 60, "caption")
    assert counts.keys() == {"a", "[b]", "c"}
    assert min(counts.values()) > 160
    assert {slot["caption"] for slot in each_once(source, caption_fields=fields).values()} == {"a"}


def test_balance_draws_ten_thousand_classes_equally_often_and_all_their_rows(tmp_path):
    sizes = [3000 if speaker < 5 else 1 + speaker % 3 for speaker in range(10_000)]
    source = write_rows(
        tmp_path, [{"speaker": speaker} for speaker, size in enumerate(sizes) for _ in range(size)]
    )
    loader = shardwave.Loader(
        source, batch_size=1000, seconds=0.001, balance="speaker", class_fields="speaker"
    )
    assert len(loader) == sum(sizes) // 1000
    batches = [loader.next_endless() for _ in range(4 * len(loader))]
    counts = np.bincount(np.concatenate([batch["speaker"] for batch in batches]))
    assert len(counts) == 10_000
    assert counts.min() > 0
    # Independent draws would scatter by the root of the mean.
    assert counts.std() < 0.4 * np.sqrt(counts.mean())
    assert len(set(np.concatenate([batch["row"] for batch in batches]))) > 0.99 * (sum(sizes) - 15_000)


def test_balance_holds_over_buckets_filters_and_sources(tmp_path):
    def corpus(name, rows):
        clips = [voice(0, 4000 if label == "long" else 800 + 40 * row) for row, label in enumerate(rows)]
        return write_clips(tmp_path / name, clips, fields=lambda row: {"label": rows[row]})

    sources = [
        corpus("one", ["common"] * 150 + ["long"] * 12 + ["left out"] * 40),
        corpus("two", ["common"] * 50 + ["rare"] * 2),
    ]
    options = {
        "global_batch_seconds": 1.5,
        "batch_multiple": 2,
        "balance": "label",
        "text_fields": "label",
        "where": "label!=left out",
    }
    counts = drawn(shardwave.Loader(sources, **options), 1500, "label")
    assert counts.keys() == {"common", "long", "rare"}
    assert max(counts.values()) < 1.05 * min(counts.values())
    assert global_slots(sources, 5, 2, **options)[0] == global_slots(sources, 5, 1, **options)[0]


def test_balance_weights_a_row_of_several_labels_by_the_sum_of_their_rarities(tmp_path):
    source = write_rows(tmp_path, [{"tags": ["a"]}] * 98 + [{"tags": ["a", "b"]}] * 2)
    loader = shardwave.Loader(source, batch_size=100, balance="tags", class_fields="tags")
    assert sum(slot["tags"][1] for _ in range(10) for slot in slots_of(loader.next_endless())) == 510


@pytest.mark.parametrize(("power", "share"), [(0, 1 / 2), (0.5, 3 / 4), (1, 9 / 10)])
def test_weights_follow_a_power_of_the_hours_that_pass_the_filters(tmp_path, power, share):
    large = write_clips(tmp_path / "large", [voice(0, 3000)] * 12 + [voice(0, 50_000)])
    small = write_clips(tmp_path / "small", [voice(0, 200)] * 20)
    loader = shardwave.Loader([large, small], batch_size=20, seconds=0.01, max_seconds=1, weight_power=power)
    assert drawn(loader, 20, "source")[0] == pytest.approx(400 * share, abs=4)
    with pytest.raises(shardwave.UsageError, match="both weight_power and weights are set"):
        shardwave.Loader({large: 1, small: 2}, batch_size=2, weight_power=power)
