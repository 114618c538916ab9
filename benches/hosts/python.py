"""Implements the benchmark jobs of run.py in Python."""

import time
from collections.abc import Callable

import delvegen
import numpy as np


def run_benchmark(job_name: str, iteration_count: int, operation: Callable[[int], object]) -> None:
    durations = []
    for round_index in range(20):
        start = time.perf_counter()
        for seed in range(round_index * iteration_count, (round_index + 1) * iteration_count):
            operation(seed)
        durations.append(time.perf_counter() - start)
    print(job_name, min(durations) / iteration_count)


cave, world = delvegen.Generator("cave"), delvegen.Generator("cave-world")
maps, cells = np.empty((2000, 60, 80), bool), np.empty((4096, 4096), bool)
run_benchmark("map", 2000, lambda seed: cave.generate(seed)["floor"])
run_benchmark("batch", 1, lambda seed: cave.batch(seed, 2000, out=maps))
run_benchmark(
    "window", 1, lambda seed: world.window(seed, -2000, -2000, 4096, 4096).layer("floor", out=cells)
)
