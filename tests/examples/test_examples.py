import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from python_inputs import write_manifest

import shardwave as sw

EXAMPLES = Path(__file__).parents[2] / "examples"
CROPS = {"seconds": 0.5, "sample_rate": 16_000, "channels": 1}

needs_models = pytest.mark.skipif(
    not os.environ.get("SHARDWAVE_MODELS"), reason="SHARDWAVE_MODELS is not set"
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("clips"), rows=17, frames=6000)


def run(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stderr
    return [line for line in result.stdout.splitlines() if line.startswith("step ")]


@pytest.mark.usefixtures("torch")
def test_ddp_resumes_on_another_world_size(source, tmp_path):
    def train(name, ranks, steps):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", ranks]
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        options = ["--steps", steps, "--global-batch-size", 5]
        lines = run(*torchrun, EXAMPLES / "ddp.py", source, tmp_path / name, *options)
        return [[float(word) for word in line.split()[1::2]] for line in lines]

    whole = train("whole", 1, 8)
    assert [line[:2] for line in whole] == [[step, step // 3] for step in range(8)]
    assert whole[-1][2] < whole[0][2]
    np.testing.assert_allclose(train("parts", 2, 4) + train("parts", 1, 8), whole, rtol=1e-4)


@pytest.mark.usefixtures("torch")
def test_lightning_resumes_in_an_epoch_and_at_its_end(source, tmp_path):
    def train(name, steps):
        options = ["--steps", steps, "--global-batch-size", 4, "--checkpoint-every", 2]
        return run(sys.executable, EXAMPLES / "lightning_resume.py", source, tmp_path / name, *options)

    whole = train("whole", 13)
    loader = sw.Loader(source, global_batch_size=4, **CROPS)
    assert [line.partition(" loss")[0] for line in whole] == [
        f"step {step} epoch {step // 4} rows {loader.next_endless()['row'].tolist()}" for step in range(13)
    ]
    # The first run goes one step beyond its last checkpoint.
    assert train("parts", 7) == whole[:7]
    assert train("parts", 8) == whole[6:8]
    assert train("parts", 13) == whole[8:]


def test_the_cpp_program_resumes_and_agrees_with_python(shardwave, source, tmp_path):
    program = [shardwave.path.with_name("embed_loader"), source, tmp_path / "state.json"]
    lines = run(*program, 3) + run(*program, 4)
    assert len(lines) == 7
    for line, batch in zip(
        lines, sw.Loader(source, global_batch_size=4, endless=True, **CROPS), strict=False
    ):
        _, step, level, _, _, _, *rows = line.split()
        assert (step, list(map(int, rows))) == (f"{batch.step}:", batch["row"].tolist())
        assert float(level) == pytest.approx(10 * np.log10(np.mean(batch["audio"] ** 2)), abs=1e-3)


@needs_models
def test_wav2vec2_features_cover_the_audio(source, tmp_path):
    run(sys.executable, EXAMPLES / "wav2vec2_column.py", source, tmp_path)
    dataset = sw.Dataset(tmp_path)
    batch = sw.Loader(dataset, batch_size=4, **CROPS).next()
    assert batch["wav2vec2"].shape == (4, 25, 768)
    for crop, row, start_s in zip(batch["wav2vec2"], batch["row"], batch["start_s"], strict=True):
        whole = dataset.read(row, "wav2vec2")
        assert len(whole) == np.ceil(dataset.audio_format(row).seconds * 50)
        np.testing.assert_array_equal(crop, whole[round(start_s * 50) :][:25])


@needs_models
def test_t5_features_equal_those_of_each_text_alone(source, tmp_path):
    import transformers

    run(sys.executable, EXAMPLES / "t5_column.py", source, tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = transformers.T5EncoderModel.from_pretrained("google-t5/t5-small")
    for item in sw.Dataset(tmp_path):
        alone = model(**tokenizer(item["text"], return_tensors="pt")).last_hidden_state[0]
        np.testing.assert_allclose(item["t5"], alone.detach(), atol=2e-3)
