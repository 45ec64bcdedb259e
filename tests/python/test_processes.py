"""Signals, forks, exit and other libraries in the process."""

import fcntl
import os
import signal
import subprocess
import sys
import textwrap

import h5py
import numpy as np
import pytest
import soundfile
from python_inputs import contents, output_of, run_script, samples_of, start_script, write_manifest
from remote_data import write_memmap

import shardwave as sw


def interrupt_in(call, *arguments, env=None):
    """Sends SIGINT once the script waits for a job."""
    code = textwrap.dedent("""
        log_warnings = sw._jobs.log_warnings
        sw._jobs.log_warnings = lambda: (print(flush=True), log_warnings())
    """)
    process = start_script(code + call, *arguments, env=env)
    # More turns than there are jobs before it, so that it is the one that cannot end.
    for _ in range(10):
        process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert output_of(process, -signal.SIGINT)[1].endswith("KeyboardInterrupt\n")


def hold(path):
    file = path.open("r+")
    fcntl.lockf(file, fcntl.LOCK_EX)
    return file


def test_ctrl_c_while_another_process_indexes(manifest, tmp_path):
    env = {"SHARDWAVE_INDEX_DIR": str(tmp_path)}
    run_script("sw.Dataset(sys.argv[1])", manifest, env=env)
    locks = [hold(file) for file in tmp_path.rglob("*.lock")]
    for file in tmp_path.rglob("*"):
        if file.is_file() and file.suffix != ".lock":
            file.unlink()
    assert locks
    interrupt_in("sw.Loader(sys.argv[1], batch_size=2, seconds=0.1)", manifest, env=env)


def test_ctrl_c_while_another_process_stages(manifest, tmp_path):
    sw.stage(manifest, tmp_path)
    (lock,) = tmp_path.glob(".*/lock")
    with hold(lock):
        interrupt_in("sw.stage(sys.argv[1], sys.argv[2])", manifest, tmp_path)


def test_an_interrupted_prepare_stops_and_resumes(tmp_path):
    source = write_manifest(tmp_path / "clips", rows=40, frames=4000)
    options = {"sample_rate": 47_999, "resampler": "libsamplerate", "shard_bytes": 100_000, "threads": 1}

    def interrupt(progress):
        if progress.task not in ("indexing", "planning"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sw.prepare(source, tmp_path / "a", progress=interrupt, **options)
    assert not sw.prepare(source, tmp_path / "a", **options).was_up_to_date
    sw.prepare(source, tmp_path / "b", **options)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_ctrl_c_in_add_column(manifest, tmp_path):
    code = """
        import time
        sw.add_column(sys.argv[1], sys.argv[2], "x", lambda *_: (print(flush=True), time.sleep(1000)))
    """
    process = start_script(code, manifest, tmp_path)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    output_of(process, -signal.SIGINT)


def test_signals_and_threads_run_while_a_batch_is_awaited(tmp_path):
    """A thread of the script serves the data. Asked for the batch's, it sends a signal and waits."""
    code = """
        import os, pathlib, signal, threading
        from remote_servers import Files, Server
        server = Server(Files(pathlib.Path(sys.argv[1])))
        loader = sw.Loader(server.url, batch_size=400, columns="vae")
        handled, once = threading.Event(), threading.Lock()
        def on_signal(*_):
            handled.set()  # The first state reads some of the data.
            print("saved at", loader.step, "format" in loader.state_dict())
            raise KeyboardInterrupt
        signal.signal(signal.SIGUSR1, on_signal)
        def hold(request):
            if once.acquire(blocking=False):
                os.kill(os.getpid(), signal.SIGUSR1)
            handled.wait()
        server.fault = hold
        try:
            loader.next()
        except KeyboardInterrupt:
            print("interrupted at", loader.step, loader.timings().batches)
    """
    write_memmap(tmp_path, rows=400)
    out, _ = run_script(code, tmp_path, env={"PYTHONPATH": os.pathsep.join(sys.path), "no_proxy": "*"})
    assert out == "saved at 0 True\ninterrupted at 0 0\n"


def test_children_that_are_forked_amid_a_loaders_work_get_the_same_batches_from_their_own(manifest):
    code = """
        import os, signal, warnings, zlib
        warnings.simplefilter("ignore")

        def new_loader():
            return sw.Loader(sys.argv[1], batch_size=5, seconds=0.1, threads=2)

        def checksums(loader):
            return [zlib.crc32(loader.next_endless()["audio"].tobytes()) for _ in range(8)]

        loader = new_loader()
        expected = checksums(loader)
        for _ in range(100):
            loader.next_endless()
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(checksums(new_loader()) != expected)
            print(os.wait()[1])
        """
    assert run_script(code, manifest)[0].split() == ["0"] * 100


def test_children_that_are_forked_amid_a_loaders_work_can_prepare(manifest, tmp_path):
    code = """
        import os, signal, warnings
        warnings.simplefilter("ignore")
        loader = sw.Loader(sys.argv[1], batch_size=5, seconds=0.1, threads=2)
        for number in range(20):
            loader.next_endless()
            if os.fork() == 0:
                signal.alarm(60)
                prepared = sw.prepare(sys.argv[1], f"{sys.argv[2]}/{number}", loudness_lufs=-23)
                os._exit(prepared.splits["train"].rows != len(loader.dataset))
            print(os.wait()[1])
        """
    assert run_script(code, manifest, tmp_path / "prepared")[0].split() == ["0"] * 20


def test_a_forked_child_is_refused_and_exits(manifest):
    code = """
        import gc, os, warnings
        warnings.simplefilter("ignore")
        loaders = [sw.Loader(sys.argv[1], batch_size=4, seconds=0.1) for _ in range(2)]
        for step in range(20):
            batches = [loader.next_endless() for loader in loaders]
            assert batches[0].step == step
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                continue
            try:
                loaders[0].next()
            except sw.UsageError as error:
                print(error)
            del batches, loaders[0]
            gc.collect()
            sys.exit()
    """
    out, err = run_script(code, manifest)
    assert (out.count("before the process forked"), err) == (20, "")


def test_a_forked_child_makes_its_own(manifest):
    code = """
        import multiprocessing, warnings
        warnings.simplefilter("ignore")
        def rows():
            loader = sw.Loader(sys.argv[1], batch_size=4, seconds=0.1)
            print([batch["row"].tolist() for batch in loader], flush=True)
        rows()
        child = multiprocessing.get_context("fork").Process(target=rows, daemon=True)
        child.start()
        child.join(120)
        sys.exit(child.exitcode != 0)
    """
    parent, child = run_script(code, manifest)[0].splitlines()
    assert parent == child


def test_exit_while_daemon_threads_load(manifest):
    code = """
        import threading
        loader = sw.Loader(sys.argv[1], batch_size=4, seconds=0.1, sample_rate=44_100, endless=True)
        dataset = sw.Dataset(sys.argv[1])
        running = threading.Semaphore(0)
        def repeat(work):
            while True:
                work()
                running.release()
        for work in (loader.next, loader.next, lambda: dataset[3]):
            threading.Thread(target=repeat, args=(work,), daemon=True).start()
        for _ in range(30):
            running.acquire()
    """
    for _ in range(5):
        assert run_script(code, manifest) == ("", "")


def test_a_truncated_index_is_an_error_beside_faulthandler(manifest, tmp_path):
    code = """
        import os, pathlib
        dataset = sw.Dataset(sys.argv[1])
        dataset[0]
        for file in pathlib.Path(os.environ["SHARDWAVE_INDEX_DIR"]).rglob("*"):
            if file.is_file():
                os.truncate(file, 0)
        try:
            dataset[20]
        except sw.Error as error:
            print(error)
    """
    out, err = run_script(
        code, manifest, env={"SHARDWAVE_INDEX_DIR": str(tmp_path), "PYTHONFAULTHANDLER": "1"}
    )
    assert ("index" in out, err) == (True, "")


@pytest.mark.parametrize(
    "order", ["faulthandler.enable(); data = load()", "data = load(); faulthandler.enable()"]
)
def test_other_bus_errors_reach_faulthandler(manifest, tmp_path, order):
    code = f"""
        import faulthandler, mmap, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        load = lambda: sw.Dataset(sys.argv[1])
        {order}
        with open(sys.argv[2], "w+b") as file:
            file.truncate(4096)
            mapped = mmap.mmap(file.fileno(), 4096)
            file.truncate(0)
            mapped[0]
    """
    _, err = run_script(code, manifest, tmp_path / "mapped", status=-signal.SIGBUS)
    assert err.count("Fatal Python error: Bus error") == 1


@pytest.mark.parametrize("others_first", [True, False])
def test_beside_torch_h5py_and_soundfile(torch, tmp_path, others_first):
    for suffix in ("aiff", "flac", "mp3", "ogg", "wav"):
        soundfile.write(tmp_path / f"a.{suffix}", samples_of(0).T, 16_000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=np.ones((3, 1, 50), np.float32), compression="gzip")
    code = f"""
        import sys
        {"import torch, h5py, soundfile" if others_first else ""}
        import shardwave as sw, numpy as np
        clips = [item for item in sw.Dataset(sys.argv[1])]
        ones = sw.Loader(sys.argv[1] + "/a.h5", batch_size=3).next()["waveform"]
        assert ("torch" in sys.modules) == {others_first}
        import torch, h5py, soundfile
        for clip in clips:
            expected = soundfile.read(sys.argv[1] + "/" + clip["path"], dtype="float32")[0]
            np.testing.assert_allclose(clip["audio"][0], expected, atol=1e-4)
        with h5py.File(sys.argv[1] + "/a.h5") as file:
            print(len(clips), torch.equal(torch.from_numpy(ones), torch.from_numpy(file["data"][:])))
    """
    printed = subprocess.check_output([sys.executable, "-c", textwrap.dedent(code), tmp_path], text=True)
    assert printed == "5 True\n"
