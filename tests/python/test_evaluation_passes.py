import itertools

import pytest

import shardwave as sw

ROWS = list(range(23))


@pytest.fixture
def loader(manifest):
    return sw.Loader(manifest, batch_size=5, seconds=0.1, evaluate=True)


def rows_in(batches):
    return [row for batch in batches for row in batch["row"][batch["mask"]].tolist()]


@pytest.mark.parametrize("taken", [1, 2, 5, 6])
def test_each_pass_starts_at_the_first_row(loader, taken):
    for _ in range(2):
        assert rows_in(itertools.islice(loader, taken)) == ROWS[: 5 * taken]
        assert rows_in(loader) == ROWS
    loader.next()
    assert rows_in(loader) == ROWS


def test_passes_do_not_disturb_each_other(loader):
    outer = []
    for batch in loader:
        outer.append(batch)
        assert rows_in([next(iter(loader))]) == ROWS[:5]
    assert rows_in(outer) == ROWS
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert rows_in(first) == rows_in(second) == ROWS


def test_a_position_that_was_asked_for_holds_for_one_pass(loader):
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    assert rows_in(loader) == ROWS[5:]
    loader.seek(3)
    assert rows_in(loader) == ROWS[15:]
    assert rows_in(loader) == ROWS
