"""`train.fork_from` on each reference trainer's checkpoint.

Our batches and noise are not theirs, so PyTorch's next step is given our gradients: from the first moments,
or from a probe that starts at the same weights.
"""

import copy

import codec_reference
import ema_pytorch
import flow_reference
import flow_runs
import latent_reference
import latent_runs
import lightning
import nar_reference
import nar_runs
import nitrous_ema
import numpy as np
import pytest
import schedulefree
import torch
import waveform_reference
import waveform_runs
import yaml
from codec_runs import SMALL as CODEC
from generator_runs import GeneratorRun

pytestmark = pytest.mark.trainer

DONE = 5
QUIETLY = ["run.samples=0", "run.eval_batches=0", "run.keep_checkpoints=0", "run.checkpoint_every=1"]


def random_steps(network, optimizer, after=lambda: None):
    for _ in range(DONE):
        for parameter in network.parameters():
            parameter.grad = 0.01 * torch.randn_like(parameter) if parameter.requires_grad else None
        optimizer.step()
        after()


def in_two_groups(network, **second):
    parameters = list(network.parameters())
    return [
        {"params": [p for p in parameters if p.ndim >= 2]},
        {"params": [p for p in parameters if p.ndim < 2]} | second,
    ]


def step_like(moments, network, optimizer, name_of=lambda name: name):
    """With the gradients that lead to those first moments."""
    beta = optimizer.param_groups[0]["betas"][0]
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            moved = torch.tensor(moments[f"{name_of(name)}.exp_avg"]).double()
            parameter.grad = ((moved - beta * optimizer.state[parameter]["exp_avg"]) / (1 - beta)).float()
    optimizer.step()


def assert_weights(tensors, network, name_of=lambda name: name):
    for name, parameter in network.named_parameters():
        if name != "pos_embed":
            np.testing.assert_allclose(
                tensors[name_of(name)], parameter.detach(), atol=2e-6, rtol=1e-5, err_msg=name
            )


def fork(shardwave, folder, arguments, checkpoint):
    torch.save(checkpoint, folder / "theirs.pt")
    return GeneratorRun(
        shardwave, folder / "run", [*arguments, *QUIETLY, f"train.fork_from={folder / 'theirs.pt'}"]
    )


def next_step(run, step, *more):
    stderr = run.shardwave(*run.arguments, f"train.steps={step}", *more).stderr
    assert "theirs.pt:" not in stderr
    assert max(run.folder.glob("checkpoints/step-*")).name == f"step-{step:08}"


class StableAudioRun(lightning.LightningModule):
    """The attributes and the optimiser of that package's training wrapper."""

    def __init__(self, model):
        super().__init__()
        self.diffusion = model
        self.diffusion_ema = ema_pytorch.EMA(
            model.model,
            beta=0.9999,
            power=3 / 4,
            update_every=1,
            update_after_step=1,
            include_online_model=False,
        )

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.diffusion.parameters(), 1e-2, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def training_step(self, _):
        return sum(
            (parameter * torch.randn_like(parameter)).mean() for parameter in self.diffusion.parameters()
        )

    def on_train_batch_end(self, *_):
        self.diffusion_ema.update()


@pytest.mark.filterwarnings("ignore")
def test_a_lightning_checkpoint_of_stable_audio_tools(shardwave, tmp_path):
    parts = {"optimizer": {"type": "AdamW", "config": {"lr": 1e-2, "weight_decay": 0.1}}}
    parts["scheduler"] = {"type": "ExponentialLR", "config": {"gamma": 0.9}}
    config = latent_runs.model_json(
        ["tempo"], latent_runs.TIMING, training={"optimizer_configs": {"diffusion": parts}}
    )
    theirs = StableAudioRun(latent_reference.disturbed(config))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_steps=DONE, accelerator="cpu", enable_model_summary=False, **quiet)
    trainer.fit(theirs, range(100))
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    source = latent_runs.memmaps(tmp_path / "data", latent_runs.random_rows())
    arguments = [
        *latent_runs.arguments_for(tmp_path, config, source),
        f"train.fork_from={tmp_path / 'last.ckpt'}",
    ]
    run = GeneratorRun(shardwave, tmp_path / "run", [*arguments, *QUIETLY])
    for step in (DONE + 1, DONE + 2):
        assert "last.ckpt" not in shardwave(*run.arguments, f"train.steps={step}").stderr
        step_like(run.tensors("model-optimizer"), theirs.diffusion, trainer.optimizers[0])
        trainer.lr_scheduler_configs[0].scheduler.step()
        theirs.diffusion_ema.update()
        assert_weights(run.tensors(), theirs.diffusion)
        assert_weights(run.tensors("model-ema"), theirs.diffusion_ema.ema_model, lambda name: f"model.{name}")
    assert [line["step"] for line in run.lines("loss")] == [DONE + 1, DONE + 2]


def test_meanaudio_with_its_post_hoc_ema(shardwave, tmp_path):
    model = {"objective": "meanflow", "pooled_text_dim": flow_runs.POOLED_DIM}
    network = flow_reference.Network(flow_runs.SMALL["model"] | model)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-2, (0.9, 0.95), 1e-4, 1e-6)
    ema = nitrous_ema.PostHocEMA(
        network,
        sigma_rels=(0.05, 0.1),
        update_every=1,
        checkpoint_folder=tmp_path / "ema",
        step_size_correction=True,
    )
    random_steps(network, optimizer, ema.update)
    checkpoint = {"it": DONE - 1, "weights": network.state_dict(), "optimizer": optimizer.state_dict()}
    data = flow_runs.stored(tmp_path / "data", flow_runs.random_rows([8] * 7))
    run = fork(
        shardwave, tmp_path, [flow_runs.small_config(tmp_path), *data], checkpoint | {"ema": ema.state_dict()}
    )
    assert "holds 2 averages of the weights, but the config has 1" in run.error(
        "ema.kind=fixed", "train.steps=9"
    )
    assert f"has done {DONE} steps" in run.error(f"train.steps={DONE}")
    next_step(run, DONE + 1, "--nproc", 2, "parallel.strategy=ddp")
    step_like(run.tensors("model-optimizer"), network, optimizer)
    ema.update()
    assert_weights(run.tensors(), network)
    for i, average in enumerate(ema.ema_models):
        assert_weights(run.tensors(f"model-ema-{i}"), average.ema_model)


def nar_fork(shardwave, folder, network, optimizer, /, **more):
    source = nar_runs.write_column(folder / "codes", train=nar_runs.made_up([9] * 6))
    arguments = [nar_runs.small_config(folder), f"data.source={source}", "data.global_batch_size=4"]
    checkpoint = {"model": network.state_dict(), "optimizer": optimizer.state_dict(), "run_id": "valle"}
    return fork(shardwave, folder, arguments, checkpoint | {"step": DONE + 1} | more)


def test_supervoice_with_its_two_groups_and_its_loss_scale(shardwave, tmp_path):
    network = nar_reference.Network(nar_runs.SMALL["model"])
    optimizer = torch.optim.AdamW(in_two_groups(network, weight_decay=0), 1e-2, (0.9, 0.95), 1e-4, 0.01)
    random_steps(network, optimizer)
    scaler = torch.amp.GradScaler("cpu", init_scale=4).state_dict()
    run = nar_fork(shardwave, tmp_path, network, optimizer, scaler=scaler)
    assert shardwave.json(*run.arguments, "train.steps=9", "--dry-run")["first_step"] == DONE
    warnings = shardwave(
        *run.arguments, "train.steps=9", "optimizer.lr=1", "optimizer.beta2=0.5", "--dry-run"
    ).stderr
    assert "had optimizer.beta2=0.95, and goes on with 0.5" in warnings
    assert "had a learning rate of 0.01, and goes on with 1" in warnings
    next_step(run, DONE + 1, "train.precision=float16")
    assert run.lines("model/loss_scale")[0]["model/loss_scale"] == 4
    step_like(run.tensors("model-optimizer"), network, optimizer)
    assert_weights(run.tensors(), network)


def test_schedule_free_as_it_is_saved_for_evaluation(shardwave, tmp_path):
    network = nar_reference.Network(nar_runs.SMALL["model"])
    optimizer = schedulefree.AdamWScheduleFree(
        in_two_groups(network, weight_decay=0), 1e-2, (0.9, 0.95), 1e-4, 0.01
    )
    optimizer.train()
    random_steps(network, optimizer)
    # AdamW without momentum shows the gradients of that step, at the weights of training.
    (tmp_path / "probe").mkdir()
    adamw = torch.optim.AdamW(network.parameters(), 0)
    random_steps(network, adamw)
    probe = nar_fork(shardwave, tmp_path / "probe", network, adamw).train(
        f"train.steps={DONE + 1}", "optimizer.beta1=0"
    )
    optimizer.eval()
    run = nar_fork(shardwave, tmp_path, network, optimizer)
    assert "set optimizer.kind=schedule_free" in run.error("train.steps=9")
    next_step(run, DONE + 1, "optimizer.kind=schedule_free")
    optimizer.train()
    for name, parameter in network.named_parameters():
        parameter.grad = torch.tensor(probe.tensors("model-optimizer")[f"{name}.exp_avg"])
    optimizer.step()
    optimizer.eval()
    for name, parameter in network.named_parameters():
        np.testing.assert_allclose(run.tensors()[name], parameter.detach(), atol=1e-5, err_msg=name)


GROUPINGS = {
    "by axes": lambda network: in_two_groups(network, weight_decay=0, lr=5e-4),
    "in runs": lambda network: [
        {"params": list(network.parameters())[:-7]},
        {"params": list(network.parameters())[-7:], "weight_decay": 0.5},
    ],
    "by names": lambda network: [
        {
            "params": [pair for i, pair in enumerate(network.named_parameters()) if (i % 9 == 1) == is_few],
            "lr": lr,
        }
        for is_few, lr in ((True, 3e-3), (False, 1e-3))
    ],
}


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_the_codec_keeps_its_groups_also_over_a_resume(shardwave, clips, tmp_path, grouping):
    networks = {"model": codec_reference.Codec(CODEC["model"], 2)}
    networks["discriminator"] = codec_reference.Discriminator(CODEC["discriminator"])
    settings = {"betas": (0.8, 0.99), "eps": 1e-4, "weight_decay": 0.1}
    optimizers = {
        "model": torch.optim.AdamW(GROUPINGS[grouping](networks["model"]), 1e-3, **settings),
        "discriminator": torch.optim.AdamW(
            in_two_groups(networks["discriminator"], weight_decay=0), 2e-3, **settings
        ),
    }
    for phase, network in networks.items():
        random_steps(network, optimizers[phase])
    checkpoint = {
        "codec_model": networks["model"].state_dict(prefix="_orig_mod."),
        "discriminator_model": networks["discriminator"].state_dict(),
        "generator_optimizer": optimizers["model"].state_dict(),
        "discriminator_optimizer": optimizers["discriminator"].state_dict(),
        "iter_num": DONE,
    }
    (tmp_path / "codec.yaml").write_text(
        yaml.safe_dump(CODEC | {"schedule": {"kind": "constant", "warmup": 0}})
    )
    keys = [
        f"data.source={clips}",
        "optimizer.beta1=0.8",
        "optimizer.beta2=0.99",
        "optimizer.weight_decay=0.1",
    ]
    run = fork(shardwave, tmp_path, [tmp_path / "codec.yaml", *keys], checkpoint)
    for step in (DONE + 1, DONE + 2):
        next_step(run, step, "--nproc", step - DONE)
        for phase, network in networks.items():
            step_like(run.tensors(f"{phase}-optimizer"), network, optimizers[phase])
            assert_weights(run.tensors(phase), network)


def test_swag_from_its_projects_root_with_a_map_of_names(shardwave, tmp_path):
    model = waveform_runs.SMALL["model"] | {"condition_slot_count": 0}
    network = waveform_reference.Network(model, learn_sigma=True)
    network.layers = network.blocks
    del network.blocks
    network.pos_embed = torch.nn.Parameter(torch.zeros(1, 4, 12), requires_grad=False)
    average = copy.deepcopy(network)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=0)

    def update_average():
        for kept, live in zip(average.parameters(), network.parameters(), strict=True):
            kept.data.lerp_(live.data, 0.1)

    random_steps(network, optimizer, update_average)
    checkpoint = {
        "ema": average.state_dict(),
        "model": network.state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    torch.save(checkpoint | {"epoch": 1, "step": DONE}, tmp_path / "theirs.pt")
    waveform_runs.write_waveforms(tmp_path / "train.h5", waveform_runs.made_up()[0])
    training = {
        "global_batch_size": 4,
        "learning_rate": 1e-2,
        "epochs": 9,
        "use_amp": False,
        "ema_decay": 0.9,
    }
    config = {"data": {"train_h5": "train.h5"}, "model": model, "diffusion": {"diffusion_steps": 40}}
    config |= {
        "training": training | {"resume_checkpoint": "theirs.pt"},
        "output": {"directory": "outputs/run"},
    }
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/swag.yaml").write_text(yaml.safe_dump(config))
    run = GeneratorRun(shardwave, tmp_path / "outputs/run", [])
    run.arguments = ["train", tmp_path / "configs/swag.yaml", *QUIETLY]
    mismatch = run.error(status=1)
    assert "'blocks.0.attn.qkv.weight' is missing" in mismatch
    assert "the model has no 'layers.0.adaLN_modulation.1.bias'" in mismatch
    assert "has the rule 'layers'" in run.error("train.rename=layers")
    next_step(run, DONE + 1, "train.rename=layers.*=blocks.*")

    def ours(name):
        return name.replace("layers.", "blocks.")

    step_like(run.tensors("model-optimizer"), network, optimizer, ours)
    update_average()
    assert_weights(run.tensors(), network, ours)
    assert_weights(run.tensors("model-ema"), average, ours)


def test_a_tensor_that_never_had_a_gradient_starts_without_moments(shardwave, tmp_path):
    network = nar_reference.Network(nar_runs.SMALL["model"])
    optimizer = torch.optim.AdamW(in_two_groups(network, weight_decay=0), 1e-2, (0.9, 0.95), 1e-4, 0.01)
    random_steps(network, optimizer)
    idle = optimizer.state.pop(network.prediction.weight)
    run = nar_fork(shardwave, tmp_path, network, optimizer)
    grouped = [
        "optimizer.groups.head.match=prediction.*",
        "optimizer.beta2=0.5",
        "train.steps=9",
        "--dry-run",
    ]
    assert shardwave(*run.arguments, *grouped).stderr.count("had optimizer.beta2=0.95") == 1
    next_step(run, DONE + 1)
    optimizer.state[network.prediction.weight] = {k: v if k == "step" else 0 * v for k, v in idle.items()}
    step_like(run.tensors("model-optimizer"), network, optimizer)
    assert_weights(run.tensors(), network)


def test_weights_alone_are_no_run(shardwave, tmp_path):
    network = nar_reference.Network(nar_runs.SMALL["model"])
    run = nar_fork(shardwave, tmp_path, network, torch.optim.AdamW(network.parameters()), optimizer=None)
    assert "holds no AdamW state; start from its weights alone, with train.init_from" in run.error(status=1)
