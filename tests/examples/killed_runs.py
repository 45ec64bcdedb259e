"""Runs an example on two ranks: once to its end, and once with a kill and a restart.

Usage: killed_runs.py EXAMPLE FOLDER STEP ARGUMENTS..., where the argument RUN stands for the run's folder.
"""

import itertools
import os
import runpy
import signal
import sys

import forked_ranks
from torch.optim.optimizer import register_optimizer_step_post_hook

EXAMPLE, FOLDER, STEP, *ARGUMENTS = sys.argv[1:]
main = runpy.run_path(EXAMPLE)["main"]


def example(name, run, stops_at=None):
    def rank():
        steps = itertools.count(1)

        def count(optimizer, *_):
            # accelerate's wrapper is an optimizer too.
            if not hasattr(optimizer, "optimizer") and next(steps) == stops_at:
                os.kill(os.getpid(), signal.SIGSTOP)

        register_optimizer_step_post_hook(count)
        sys.argv = [EXAMPLE, *(f"{FOLDER}/{run}" if word == "RUN" else word for word in ARGUMENTS)]
        main()
        if os.environ["RANK"] == "0":
            print(f"\n{name} took {next(steps) - 1} steps")

    return rank


forked_ranks.run(example("the whole run", "whole"))
victims = forked_ranks.start(example("the killed run", "parts", stops_at=int(STEP)))
forked_ranks.wait(victims, until_stopped=True)
forked_ranks.kill(victims)
forked_ranks.run(example("the resumed run", "parts"))
