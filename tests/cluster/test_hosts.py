"""Jobs on two hosts: network namespaces, each with its own name, /etc/hosts, cache and indexes."""

import os
import signal

import pytest
from cluster_jobs import TORCHRUN, listening, output_of, rank_under
from codec_runs import assert_same_up_to_rounding

ADDRESSES = {"alpha": "192.0.2.1", "beta": "192.0.2.2"}
HOST_OF_RANK = ["alpha", "alpha", "beta"]


@pytest.fixture
def on(tmp_path):
    """Gives the start of a command that runs on a host."""

    def prefix(host):
        become = f'hostname {host} && mount --bind {tmp_path}/{host}.hosts /etc/hosts && exec "$@"'
        indexes = f"SHARDWAVE_INDEX_DIR={tmp_path}/{host}-indexes"
        return ["ip", "netns", "exec", host, "unshare", "--uts", "sh", "-c", become, "sh", "env", indexes]

    for host in ADDRESSES:
        output_of("ip", "netns", "add", host)
        # As on Debian, a host's own name stands for loopback.
        names = ADDRESSES | {host: "127.0.1.1", "localhost": "127.0.0.1"}
        (tmp_path / f"{host}.hosts").write_text("".join(f"{ip} {name}\n" for name, ip in names.items()))
    output_of("ip", "-n", "alpha", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", "beta")
    for host, address in ADDRESSES.items():
        output_of("ip", "-n", host, "address", "add", f"{address}/24", "dev", "wire")
        for link in ("lo", "wire"):
            output_of("ip", "-n", host, "link", "set", link, "up")
    yield prefix
    for host in ADDRESSES:
        output_of("ip", "netns", "delete", host)


@pytest.fixture
def start_rank(shardwave, run, on, processes, tmp_path):
    def start(rank, *settings):
        host = HOST_OF_RANK[rank]
        job = {"MASTER_ADDR": "alpha", "MASTER_PORT": "29500", "WORLD_SIZE": "3"}
        place = {"RANK": str(rank), "LOCAL_WORLD_SIZE": str(HOST_OF_RANK.count(host))}
        cache = f"data.cache_dir={tmp_path}/{host}-cache"
        return processes.start(*on(host), shardwave.path, *run.arguments, cache, *settings, env=job | place)

    return start


@pytest.fixture
def held_ranks(start_rank, gate):
    ranks = [start_rank(rank, gate.setting, "parallel.timeout_s=8") for rank in range(3)]
    gate.wait()
    return ranks


def errors_of(*ranks):
    """Nothing here ends a rank, so each has to give up by itself."""
    errors = [rank.error() for rank in ranks]
    assert not any("frame #" in rank.log.read_text() for rank in ranks)
    return errors


def test_two_hosts_with_their_own_caches_train_like_one(
    shardwave, run, alone, on, start_rank, gate, tmp_path
):
    ranks = [start_rank(rank, gate.setting) for rank in range(3)]
    gate.wait()
    assert listening(*on("beta")) == {ADDRESSES["beta"]}
    gate.open()
    for rank in ranks:
        rank.output()
    assert_same_up_to_rounding(run, alone)
    for host in ADDRESSES:
        assert shardwave.json("cache", "status", tmp_path / f"{host}-cache")["bytes"] > 0


def test_a_job_on_one_host_stays_off_its_network(shardwave, run, on, gate, processes):
    job = {
        "MASTER_ADDR": ADDRESSES["alpha"],
        "MASTER_PORT": "29500",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    command = [*on("alpha"), shardwave.path, *run.arguments, gate.setting]
    ranks = [processes.start(*command, env=job | {"RANK": rank}) for rank in "01"]
    gate.wait()
    assert listening(*on("alpha")) == {"127.0.0.1"}
    assert "cannot listen" in processes.start(*command, env=job | {"RANK": "0"}).error()
    gate.open()
    for rank in ranks:
        rank.output()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize(("victim", "name"), [(2, "rank 2 on beta"), (0, "rank 0 at alpha:29500")])
def test_the_others_name_a_lost_rank_and_the_step(held_ranks, gate, victim, name, blow):
    held_ranks.pop(victim).send_signal(blow)
    gate.open()
    for error in errors_of(*held_ranks):
        assert f"gave up in step 2: {name} is dead, frozen or cut off" in error


def test_the_others_name_a_rank_that_is_alive_but_stalled(held_ranks):
    for error in errors_of(*held_ranks[1:]):
        assert "gave up in step 2: rank 0 on alpha is alive but stalled in step 2" in error


def test_each_side_of_a_cut_cable_names_the_other(held_ranks, gate):
    output_of("ip", "-n", "beta", "link", "set", "wire", "down")
    gate.open()
    first, second, third = errors_of(*held_ranks)
    assert "rank 2 on beta is" in first
    assert "rank 2 on beta is" in second
    assert "rank 0 at alpha:29500 is" in third


def test_a_rank_that_never_comes_is_named(start_rank):
    for error in errors_of(*(start_rank(rank, "parallel.timeout_s=4") for rank in (0, 2))):
        assert "gave up at the start: rank 1 did not join" in error
    assert "cannot reach rank 0 at alpha:29500" in start_rank(2, "parallel.timeout_s=1").error()


def test_a_rank_that_comes_twice_is_refused(start_rank):
    for rank in [start_rank(rank) for rank in (0, 2, 2)]:
        assert "there is a rank 2 on beta, and another on beta" in rank.error(status=2)


def test_torchrun_restarts_both_hosts_and_the_losses_go_on(shardwave, run, alone, on, gate, processes):
    """A host that restarts only because the other does need not count it, so their counts may differ."""
    job = ["--nnodes=2", "--max-restarts=2", "--rdzv-backend=c10d", f"--rdzv-endpoint={ADDRESSES['alpha']}"]
    launchers = [
        processes.start(
            *on(host),
            *TORCHRUN,
            *job,
            f"--local-addr={address}",
            f"--rdzv-conf=is_host={host == 'alpha'}",
            shardwave.path,
            *run.arguments,
            gate.setting,
        )
        for host, address in ADDRESSES.items()
    ]
    gate.wait()
    os.kill(rank_under(launchers[1], 1), signal.SIGKILL)
    gate.open()
    assert "resuming from step 2" in "".join(launcher.output() for launcher in launchers)
    assert_same_up_to_rounding(run, alone)


def test_torchrun_restarts_after_the_loss_of_rank_0(shardwave, run, alone, gate, processes):
    job = ["--nproc-per-node=2", "--max-restarts=1", "--master-addr=127.0.0.1"]
    launcher = processes.start(*TORCHRUN, *job, shardwave.path, *run.arguments, gate.setting)
    gate.wait()
    os.kill(rank_under(launcher, 0), signal.SIGKILL)
    gate.open()
    assert "resuming from step 2" in launcher.output()
    assert_same_up_to_rounding(run, alone)
