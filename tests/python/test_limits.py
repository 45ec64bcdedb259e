"""A process that may not have the threads or the memory that a loader needs."""

import pytest
from python_inputs import run_script

LIMITED = """
import resource
loader = sw.Loader(sys.argv[1], batch_size=4, timeout_seconds=60, **{options})
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
before = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used + {megabytes} * 2**20, before[1]))
try:
    loader.next()
except (sw.IoError, sw.UsageError) as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, before)
"""
# A loader needs only a few threads, which could otherwise take the stacks that earlier ones have left.
LARGE_STACKS = """
import ctypes
libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
libc.pthread_attr_init(attributes)
libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**28))
assert libc.pthread_setattr_default_np(attributes) == 0
used = """


@pytest.mark.parametrize("megabytes", [20, 100])
def test_threads_that_cannot_be_made_are_an_error_and_no_hang(manifest, megabytes):
    script = LIMITED.format(options={"seconds": 0.1, "io_threads": 256}, megabytes=megabytes)
    script = script.replace("\nused = ", LARGE_STACKS)
    out, _ = run_script(script + "print(loader.next()['step'])", manifest)
    error, step = out.splitlines()
    assert "cannot start a thread" in error
    assert "ulimit -v" in error
    assert step == "0"


def test_a_loader_starts_few_io_threads_under_a_limit_on_memory(manifest):
    script = LIMITED.format(options={"seconds": 0.1, "threads": 1}, megabytes=400)
    out, _ = run_script(script + "print(loader.next()['step'])", manifest)
    assert out.split() == ["1"]


def test_a_crop_that_does_not_fit_is_an_error_that_says_so(manifest):
    out, _ = run_script(LIMITED.format(options={"seconds": 15_000, "threads": 1}, megabytes=1000), manifest)
    assert "does not fit in this process's memory; lower seconds" in out
