"""One search by Optuna's `GPSampler`, with its defaults, on [−1, 1]ᵈ.

This runs in an environment of its own, which needs `optuna` and `torch` and not this package. Each
line of input starts a search: its dimension, its trials and its seed. It prints each setting and
reads the response. Then it prints the best trial's setting, and the seconds that the sampler took.
"""

import json
import sys
import time

import optuna
import torch


def search(dim: int, trials: int, seed: int) -> None:
    sampler, seconds = optuna.samplers.GPSampler(seed=seed), 0.0
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for _ in range(trials):
        start, trial = time.perf_counter(), study.ask()
        setting = [trial.suggest_float(f"x{k}", -1, 1) for k in range(dim)]
        seconds += time.perf_counter() - start
        print(json.dumps(setting), flush=True)
        study.tell(trial, float(sys.stdin.readline()))
    print(json.dumps([list(study.best_params.values()), seconds]), flush=True)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    while line := sys.stdin.readline():
        search(*json.loads(line))
