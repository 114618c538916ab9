"""Benchmarks each job against the fastest peer library on one thread, and prints a Markdown table.

Run it through compare.sh, which installs the peers. An optional regex argument filters the jobs by name.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import fastscapelib  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
PEERS_DIRECTORY = ROOT / "benches" / "peers"
EXECUTABLE = Path("target/release/delvegen")
# No other library generates the endless presets, so they are compared with the first release.
BASELINE_COMMIT = "8107b7d"
BASELINE_DIRECTORY = ROOT / "target" / "baseline"
BASELINE_JOBS = [
    "terrain-world",
    "cave-varied",
    "maze-world",
    "mine-world --layer material",
    "underworld --layer material",
    "overworld --layer biome",
    "dungeon-world --layer cells --features",
    "cave-dense --size 1024x1024",
    "cave-labyrinth --size 1024x1024",
]
RANDOM = np.random.Generator(np.random.SFC64(1))
# Each implementation reports its maximum throughput over `ROUND_COUNT` rounds, because load on a shared
# machine can slow an entire round.
ROUND_COUNT = 3
# Prints the median throughput of the rot-js Uniform dungeon in cells per second, after JIT warm-up.
ROT_JS_BENCHMARK = """
const { Uniform } = require("rot-js").Map;
const rates = Array.from({ length: 15 }, () => {
  const start = performance.now();
  for (let iteration = 0; iteration < 300; iteration++) new Uniform(100, 100).create();
  return (300 * 100 * 100 * 1000) / (performance.now() - start);
});
console.log(rates.slice(4).sort((a, b) => a - b)[5]);
"""

CellArray = NDArray[Any]


@dataclass
class BenchmarkJob:
    name: str
    peer: str
    time_peer: Callable[[], float]
    # By default, delvegen's rate is that of the benchmark in jobs.rs that has the job's name.
    time_delvegen: Callable[[], float] | None = None


def measure_throughput(cell_count: int, job: Callable[[int], object]) -> float:
    """Returns the median cells per second over 11 samples of `job`, which receives the iteration index."""
    rates, iteration = [], 0
    for _ in range(11):
        start, first_iteration = time.perf_counter(), iteration
        while time.perf_counter() - start < 0.06:
            iteration += 1
            job(iteration)
        rates.append((iteration - first_iteration) * cell_count / (time.perf_counter() - start))
    return statistics.median(rates)


def generate_white_noise(width: int, height: int, wall: float) -> CellArray:
    random_bytes = RANDOM.bit_generator.random_raw(width * height // 8).view(np.uint8)
    return (random_bytes.reshape(height, width) >= round(wall * 256)).view(np.uint8)


def generate_raw_cave(width: int, height: int, wall: float = 0.45, iterations: int = 5) -> CellArray:
    floor = generate_white_noise(width, height, wall)
    scratch = np.empty_like(floor)
    for _ in range(iterations):
        floor, scratch = cv2.medianBlur(floor, 3, scratch), floor
    return floor


def generate_finished_cave(width: int, height: int, wall: float = 0.45, iterations: int = 5) -> CellArray:
    floor = generate_raw_cave(width, height, wall, iterations)
    floor[:2] = floor[-2:] = floor[:, :2] = floor[:, -2:] = 0
    _, labels, stats, _ = cv2.connectedComponentsWithStats(floor, connectivity=4)
    largest: CellArray = labels == 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    return largest


def time_automaton_step() -> float:
    planes = [generate_white_noise(1024, 1024, 0.5) for _ in range(2)]
    return measure_throughput(
        2**20, lambda iteration: cv2.medianBlur(planes[iteration % 2], 3, planes[1 - iteration % 2])
    )


def time_regions(generate_map: Callable[[int, int], CellArray]) -> float:
    planes = [generate_map(1024, 1024) for _ in range(16)]
    labels = np.empty((1024, 1024), np.int32)
    label = cv2.connectedComponentsWithStats
    return measure_throughput(2**20, lambda iteration: label(planes[iteration % 16], labels, connectivity=4))


def time_maps(generate_map: Callable[[int, int], CellArray], width: int, height: int) -> float:
    return measure_throughput(width * height, lambda _: generate_map(width, height))


def time_rust_peer(name: str, maps: bytes = b"") -> float:
    return float(
        subprocess.check_output([PEERS_DIRECTORY / "target" / "release" / "peers", name], input=maps)
    )


def time_rot_js() -> float:
    modules = ROOT / "target" / "node"
    subprocess.run(["npm", "install", "--silent", "--prefix", modules, "rot-js@2.2"], check=True)
    environment = os.environ | {"NODE_PATH": str(modules / "node_modules")}
    return float(subprocess.check_output(["node", "--eval", ROT_JS_BENCHMARK], env=environment))


def time_distances(size: str, count: int) -> float:
    command = [str(ROOT / EXECUTABLE), "generate", "cave", "--size", size, "--seed"]
    caves = (subprocess.check_output([*command, str(seed)]) for seed in range(count))
    return time_rust_peer(f"distance-{size}", b"\n".join(caves))


def time_flow(side: int) -> float:
    """Times one run of sink filling, routing and accumulation, on the noise that jobs.rs uses."""
    with tempfile.TemporaryDirectory() as directory:
        recipe, output = Path(directory) / "noise.toml", Path(directory) / "height.npy"
        recipe.write_text('keep = ["height"]\nstep = [{ op = "noise", frequency = 0.002, octaves = 8 }]')
        arguments = ["--size", f"{side}x{side}", "--seed", "1", "-o", str(output)]
        subprocess.run([ROOT / EXECUTABLE, "generate", recipe, *arguments], capture_output=True, check=True)
        heights = np.load(output).astype(np.float64)
    # The graph does not keep `grid` alive. The priority-flood resolver is faster than the spanning-tree ones.
    grid = fastscapelib.RasterGrid([side, side], [1.0, 1.0], fastscapelib.NodeStatus.FIXED_VALUE)
    graph = fastscapelib.FlowGraph(grid, [fastscapelib.PFloodSinkResolver(), fastscapelib.SingleFlowRouter()])
    flows = np.empty_like(heights)
    start = time.perf_counter()
    graph.update_routes(heights)
    graph.accumulate(flows, 1.0)
    return side * side / (time.perf_counter() - start)


def time_preset(executable: Path, arguments: str) -> float:
    """Returns the cells per second that the `bench` command of `executable` reports for `arguments`."""
    command = [str(executable), "bench", *arguments.split(), "--threads", "1", "--seconds", "1", "--json"]
    return float(json.loads(subprocess.check_output(command))["cells_per_second"])


def time_baseline(arguments: str) -> float:
    """Builds the command of `BASELINE_COMMIT` if necessary, and times it as `time_preset` does."""
    if not BASELINE_DIRECTORY.exists():
        subprocess.run(["git", "clone", "--quiet", ROOT, BASELINE_DIRECTORY], check=True)
        subprocess.run(["git", "checkout", "--quiet", BASELINE_COMMIT], cwd=BASELINE_DIRECTORY, check=True)
    if not (BASELINE_DIRECTORY / EXECUTABLE).exists():
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=BASELINE_DIRECTORY, check=True)
    return time_preset(BASELINE_DIRECTORY / EXECUTABLE, arguments)


def iter_jobs() -> Iterator[BenchmarkJob]:
    numpy_and_opencv = "NumPy + OpenCV"
    yield BenchmarkJob("automaton-step", "OpenCV", time_automaton_step)
    yield BenchmarkJob("fill-and-smooth", numpy_and_opencv, partial(time_maps, generate_raw_cave, 8192, 8192))
    yield BenchmarkJob("regions-cave", "OpenCV", partial(time_regions, generate_raw_cave))
    yield BenchmarkJob(
        "regions-static", "OpenCV", partial(time_regions, partial(generate_white_noise, wall=0.5))
    )
    for width, height in [(80, 60), (1024, 1024), (4096, 4096)]:
        peer = partial(time_maps, generate_finished_cave, width, height)
        yield BenchmarkJob(f"cave-{width}x{height}", numpy_and_opencv, peer)
    yield BenchmarkJob("cave-baked", numpy_and_opencv, partial(time_maps, generate_finished_cave, 1024, 1024))
    for name, side, wall, iterations in [
        ("cave-world", 4096, 0.5, 6),
        ("cave-dense", 1024, 0.5, 6),
        ("cave-labyrinth", 1024, 0.55, 7),
    ]:
        generate_map = partial(generate_finished_cave, wall=wall, iterations=iterations)
        yield BenchmarkJob(
            f"{name}-{side}x{side}", numpy_and_opencv, partial(time_maps, generate_map, side, side)
        )
    for name in ["walker-80x60", "maze-80x60"]:
        yield BenchmarkJob(name, "terrain-forge", partial(time_rust_peer, name))
    for name in ["bsp-16", "rooms-10"]:
        yield BenchmarkJob(name, "terrain-forge", partial(time_rust_peer, name))
    for name in ["bsp-35", "rooms-16"]:
        yield BenchmarkJob(name, "mapgen", partial(time_rust_peer, name))
    yield BenchmarkJob("level-100x100", "rot-js", time_rot_js)
    for size, count in [("80x60", 256), ("1024x1024", 8)]:
        yield BenchmarkJob(f"distance-{size}", "terrain-forge", partial(time_distances, size, count))
    yield BenchmarkJob("flow-4096", "fastscapelib", partial(time_flow, 4096))
    for arguments in BASELINE_JOBS:
        time_own = partial(time_preset, ROOT / EXECUTABLE, arguments)
        yield BenchmarkJob(arguments, BASELINE_COMMIT, partial(time_baseline, arguments), time_own)
    for kind in ["perlin", "value", "simplex", "cellular", "warped"]:
        for frequency in [0.043, 0.006]:
            for side in [256, 1024, 4096]:
                name = f"{kind}-{frequency}-{side}"
                yield BenchmarkJob(name, "quick-noise", partial(time_rust_peer, name))


def build_benchmarks() -> str:
    """Builds delvegen and the peers, and returns the path of the criterion benchmark executable."""
    # If delvegen is limited to AVX2, so are the peers.
    target_cpu = "x86-64-v3" if os.environ.get("DELVEGEN_SIMD") == "avx2" else "native"
    environment = os.environ | {"RUSTFLAGS": f"-C target-cpu={target_cpu}"}
    subprocess.run(
        ["cargo", "build", "--quiet", "--release"], cwd=PEERS_DIRECTORY, env=environment, check=True
    )
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    command = ["cargo", "bench", "--quiet", "--bench", "jobs", "--no-run", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    artifacts = (message for message in messages if message.get("executable"))
    return str(next(item["executable"] for item in artifacts if item["target"]["name"] == "jobs"))


def time_delvegen(benchmark: str, name: str) -> float:
    with tempfile.TemporaryDirectory() as criterion_home:
        timing_flags = ["--warm-up-time", "0.2", "--measurement-time", "0.7", "--nresamples", "1001"]
        subprocess.run(
            [benchmark, "--bench", "--noplot", "--exact", f"{name}/run", *timing_flags],
            env=os.environ | {"CRITERION_HOME": criterion_home},
            capture_output=True,
            check=True,
        )
        results_directory = Path(criterion_home) / name / "run" / "new"
        cell_count = json.loads((results_directory / "benchmark.json").read_text())["throughput"]["Elements"]
        estimates = json.loads((results_directory / "estimates.json").read_text())
        return float(1e9 * cell_count / estimates["median"]["point_estimate"])


def main() -> None:
    cv2.setNumThreads(1)
    benchmark = build_benchmarks()
    selected_jobs = [job for job in iter_jobs() if re.search(" ".join(sys.argv[1:]), job.name)]
    rates: dict[str, list[tuple[float, ...]]] = {job.name: [] for job in selected_jobs}
    for job in selected_jobs * ROUND_COUNT:
        time_own = job.time_delvegen or partial(time_delvegen, benchmark, job.name)
        rates[job.name].append((job.time_peer(), time_own()))
    print("| job | peer | peer, M cells/s | delvegen | ratio |")
    print("| --- | --- | --: | --: | --: |")
    for job in selected_jobs:
        peer_rate, own_rate = map(max, zip(*rates[job.name], strict=True))
        print(
            f"| `{job.name}` | {job.peer} | {peer_rate / 1e6:,.0f} | {own_rate / 1e6:,.0f} "
            f"| {own_rate / peer_rate:.1f} |"
        )


if __name__ == "__main__":
    main()
