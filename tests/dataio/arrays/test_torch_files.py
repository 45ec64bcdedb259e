""".pt files against PyTorch."""

import argparse
import gzip
import json
import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

FORMS = {"zip": {}, "legacy": {"_use_new_zipfile_serialization": False}, "protocol-5": {"pickle_protocol": 5}}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def assert_holds(shardwave, file, tensors):
    columns = shardwave.json("inspect", file)["splits"]["train"]["columns"]
    assert list(columns) == list(tensors)
    for name, tensor in tensors.items():
        assert f"torch.{columns[name]['dtype']}" == str(tensor.dtype)
        # numpy has no bfloat16, so `show` widens it.
        expected = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
        np.testing.assert_array_equal(shardwave.array(file, 0, "--column", name), expected, strict=True)


def ramp(*shape):
    return torch.arange(np.prod(shape, dtype=int), dtype=torch.float32).reshape(shape)


@each_form
def test_every_type(shardwave, tmp_path, form):
    names = "bool int8 uint8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    tensors = {name: (ramp(3, 5) * 1.7).to(getattr(torch, name)) for name in names.split()}
    tensors |= {name: ramp(3, 5).to(getattr(torch, name)) for name in ["uint16", "uint32", "uint64"]}
    torch.save(tensors, tmp_path / "a.pt", **form)
    assert_holds(shardwave, tmp_path / "a.pt", tensors)


@each_form
def test_views_of_one_storage(shardwave, tmp_path, form):
    whole = ramp(4, 70, 6)
    tensors = {
        "turned": whole.permute(2, 0, 1),
        "sliced": whole[1:3, 5::7, 1:],
        "expanded": whole[2, :, :1].expand(3, 70, 4),
        "overlapping": whole.flatten()[9:99].unfold(0, 8, 3),
        "diagonal": whole[1].diagonal(),
        "scalar": whole[3, 69, 5],
        "empty": whole[:, :0],
    }
    torch.save(tensors, tmp_path / "a.pt", **form)
    assert_holds(shardwave, tmp_path / "a.pt", tensors)


@each_form
def test_a_training_checkpoint(shardwave, tmp_path, form):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 4))
    model[2].weight = model[0].weight
    model(torch.randn(5, 4)).sum().backward()
    moments = {0: {"step": torch.tensor(1.0), "exp_avg": model[0].bias.grad}}
    checkpoint = {
        "model": model.state_dict(),
        "optimizer": {"state": moments, "param_groups": [{"lr": 1e-3, "betas": (0.9, 0.99), "fused": None}]},
        "parameters": [model[0].bias],
        "arguments": argparse.Namespace(name="run", device=torch.device("cpu"), dtype=torch.float16),
        "best": np.float64(0.5),
        "seed": 2**70,
    }
    torch.save(checkpoint, tmp_path / "last.ckpt", **form)
    expected = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    expected |= {f"optimizer.state.0.{name}": tensor for name, tensor in moments[0].items()}
    assert_holds(shardwave, tmp_path / "last.ckpt", expected | {"parameters.0": model[0].bias})


def test_a_file_from_a_big_endian_machine(shardwave, tmp_path):
    torch.save(ramp(2, 3), tmp_path / "little.pt")
    changes = {"byteorder": b"big", "0": ramp(2, 3).numpy().astype(">f4").tobytes()}
    with zipfile.ZipFile(tmp_path / "little.pt") as little, zipfile.ZipFile(tmp_path / "big.pt", "w") as big:
        for name in little.namelist():
            big.writestr(name, changes.get(Path(name).name, little.read(name)))
    assert torch.equal(torch.load(tmp_path / "big.pt"), ramp(2, 3))
    assert_holds(shardwave, tmp_path / "big.pt", {"array": ramp(2, 3)})


class Touches:
    """Loading its pickle in Python would create a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@each_form
def test_code_is_refused_by_name_and_never_run(shardwave, tmp_path, form):
    torch.save({"weight": ramp(2), "hook": Touches(tmp_path / "ran")}, tmp_path / "a.pt", **form)
    assert "io.open, which is never run" in shardwave.error("inspect", tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def nested(depth):
    value = ramp(1)
    for _ in range(depth):
        value = [value]
    return value


def doubled(depth):
    value = [0]
    for _ in range(depth):
        value = [value, value]
    return value


REFUSALS = {
    "torch.nn.modules.linear.Linear, which is never run": lambda: torch.nn.Linear(2, 2),
    "sparse_tensor, which is not supported": lambda: ramp(2, 2).to_sparse(),
    "float8_e4m3fn, which is not supported": lambda: ramp(2).to(torch.float8_e4m3fn),
    "conjugated or negated view": lambda: ramp(2).to(torch.complex64).conj(),
    "pickled numpy array": lambda: np.ones(3),
    "holds no arrays": lambda: {"step": 3},
    "repeats values beyond 256 MiB": lambda: ramp(1).expand(1 << 30),
    "more than 128 deep": lambda: nested(140),
    "holds too many values": lambda: doubled(60),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_file_and_the_cause(shardwave, tmp_path, cause):
    torch.save(REFUSALS[cause](), tmp_path / "bad.pt")
    message = shardwave.error("inspect", tmp_path / "bad.pt")
    assert "bad.pt" in message
    assert cause in message


def test_programs_and_plain_pickles_are_refused(shardwave, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.trace(torch.nn.Linear(2, 2), ramp(2)).save(tmp_path / "traced.pt")
    assert "TorchScript" in shardwave.error("inspect", tmp_path / "traced.pt")
    (tmp_path / "plain.pt").write_bytes(pickle.dumps(ramp(2)))
    assert "plain Python pickle" in shardwave.error("inspect", tmp_path / "plain.pt")


@each_form
def test_a_file_that_is_cut_short(shardwave, tmp_path, form):
    torch.save(ramp(1000), tmp_path / "a.pt", **form)
    (tmp_path / "a.pt").write_bytes((tmp_path / "a.pt").read_bytes()[:-500])
    assert "cut short" in shardwave.error("inspect", tmp_path / "a.pt")


def test_lhotse_cuts_with_codes_and_transcripts_in_files(shardwave, tmp_path):
    """Libriheavy, encoded ahead: the files go by the supervision's id without its subset."""
    ids = ["small/100/sea/ch_01_0", "medium/7/small/ch.2_13", "large/31/moon/ch_09_2"]
    cuts, codes = [], []
    for row, name in enumerate(ids):
        source = {"type": "file", "channels": [0], "source": f"download/{row}.flac"}
        recording = {"id": "r", "sources": [source], "sampling_rate": 16000, "num_samples": 800_000}
        supervision = {"id": name, "start": 0, "duration": 2.5, "custom": {"texts": ["Book.", "BOOK"]}}
        cut = {"id": f"{name}_0", "start": 3.0, "duration": 2.5, "channel": 0, "type": "MonoCut"}
        cuts.append(cut | {"supervisions": [supervision], "recording": recording})
        stem = tmp_path / "encoded" / name.split("/", 1)[1]
        stem.parent.mkdir(parents=True)
        codes.append(torch.randint(1024, (2, 40 + row, 8))[1].T)
        torch.save(codes[-1], f"{stem}.pt")
        Path(f"{stem}.txt").write_text(f"Clean text {row}.")
    manifest = tmp_path / "cuts.jsonl.gz"
    manifest.write_bytes(gzip.compress("\n".join(map(json.dumps, cuts)).encode()))
    stem = "encoded/{supervisions[0].id|strip=small/,medium/,large/}"
    files = ["--files", f"codes={stem}.pt", "--files", f"transcript={stem}.txt"]

    columns = shardwave.json("inspect", manifest, *files)["splits"]["train"]["columns"]
    assert (columns["codes"]["dtype"], columns["codes"]["shape"]) == ("int64", [8, None])
    for row in range(3):
        read = shardwave.array(manifest, row, *files, "--column", "codes")
        np.testing.assert_array_equal(read, codes[row].numpy(), strict=True)
        shown = shardwave.json("show", manifest, "--row", row, *files, "--column", "transcript")
        assert shown["columns"]["transcript"]["text"] == f"Clean text {row}."
