"""Benchmarks every preset, query, import, export and live call on sizes and shapes not used for tuning.

It requires the Python package, and prints nanoseconds per cell. An optional argument selects one section:
presets, parameters, queries, files or live. `DELVEGEN_SIMD` selects the instruction set, and
`RAYON_NUM_THREADS` sets the thread count.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import delvegen
import numpy as np
from delvegen import Generator, LiveWorld, kernels
from numpy.typing import NDArray

SIZES = [(33, 17), (80, 60), (1000, 1000), (5000, 37), (3163, 3163)]
Plane = NDArray[np.bool_]


def measure_seconds(job: Callable[[int], object]) -> float:
    """Returns the mean duration of `job` over consecutive seeds, after one warm-up call.

    If the warm-up call takes at least 0.25 s, returns its duration instead.
    """
    start = time.perf_counter()
    job(0)
    seconds = time.perf_counter() - start
    iteration_count = 1
    if seconds < 0.25:
        start = time.perf_counter()
        iteration_count = 0
        while (seconds := time.perf_counter() - start) < 0.04:
            iteration_count += 1
            job(iteration_count)
    return seconds / iteration_count


def measure_nanos_per_cell(cell_count: int, job: Callable[[int], object]) -> str:
    try:
        return f"{measure_seconds(job) / cell_count * 1e9:.3g}"
    except delvegen.Error:
        return "-"


def print_row(name: str, columns: Iterable[object]) -> None:
    print(f"{name:32}", *(f"{column!s:>11}" for column in columns), flush=True)


def benchmark_recipe(recipe: Any, size: tuple[int, int], **settings: Any) -> str:
    try:
        return measure_nanos_per_cell(size[0] * size[1], Generator(recipe, size=size, **settings).generate)
    except delvegen.Error:
        return "-"


def benchmark_presets() -> None:
    print_row("preset", [*(f"{width}x{height}" for width, height in SIZES), "far"])
    for name in delvegen.presets():
        world = Generator(name)
        y = 0 if world.size[1] else -(2**59)
        distant_window_cost = (
            measure_nanos_per_cell(999 * 500, partial(world.window, x=2**59 + 7, y=y, width=999, height=500))
            if None in world.size
            else ""
        )
        print_row(name, [*(benchmark_recipe(name, size) for size in SIZES), distant_window_cost])


def benchmark_parameters() -> None:
    sizes = [*SIZES[:4], (20000, 20000)]
    print_row("change", (f"{width}x{height}" for width, height in sizes))
    overrides: list[tuple[str, dict[str, Any]]] = [
        ("cave", {"fill.wall": wall}) for wall in (0.3, 0.45, 0.55, 0.7)
    ]
    overrides += [("cave", {"automaton.rule": rule}) for rule in ("B3/S23", "B1357/S1357", "B678/S345678")]
    overrides += [
        ("terrain", {"noise.kind": kind, "noise.octaves": 8, "noise.lacunarity": 1.9})
        for kind in ("value", "perlin", "simplex", "cellular")
    ]
    for name, override in overrides:
        print_row(
            " ".join(map(str, (name, *override.values()))),
            (benchmark_recipe(name, size, set=override) for size in sizes),
        )


def build_test_planes(side: int) -> dict[str, Plane]:
    y, x = np.indices((side, side))
    # The spiral consists of concentric square rings, each interrupted by a wall and joined to the next ring
    # by an adjacent gap.
    ring = np.minimum(np.minimum(x, y), np.minimum(side - 1 - x, side - 1 - y))
    spiral = (ring % 2 == 0) ^ ((y == x + 1) & (x < side // 2))
    return {
        "cave": Generator("cave", size=(side, side)).generate(1)["floor"],
        "static": np.random.default_rng(1).random((side, side)) < 0.55,
        "checkers": (x + y) % 2 == 0,
        "spiral": spiral,
        "maze": Generator("maze", size=(side, side)).generate(1)["floor"],
        "stripes": x % 2 == 0,
        "rock": (x == y) & (x % (side - 1) == 0),
        "open": x >= 0,
    }


def benchmark_queries() -> None:
    def find_endpoints(floor: Plane) -> list[tuple[int, int]]:
        return [kernels.nearest_floor(floor, (offset, offset)) or (0, 0) for offset in (0, len(floor) // 2)]

    jobs: dict[str, Callable[[Plane], object]] = {
        name: getattr(kernels, name)
        for name in (
            "automaton",
            "autotile",
            "regions",
            "keep_largest",
            "chokepoints",
            "clearance",
            "measure",
            "rectangles",
            "outlines",
            "Pathfinder",
        )
    }
    jobs |= {
        "cull": lambda floor: kernels.cull(floor, 30),
        "despeckle": lambda floor: kernels.despeckle(floor, 30),
        "connect": lambda floor: kernels.connect(floor, 1),
        "flood": lambda floor: kernels.flood(floor, find_endpoints(floor)[0]),
        "distances": lambda floor: kernels.distances(floor, find_endpoints(floor)),
        "octile distances": lambda floor: kernels.distances(floor, find_endpoints(floor), moves="octile"),
        "path": lambda floor: kernels.Pathfinder(floor).path(*find_endpoints(floor)),
        "field_of_view": lambda floor: kernels.field_of_view(floor, find_endpoints(floor)[1], 10**6),
        "transposed automaton": lambda floor: kernels.automaton(floor.T),
    }
    for side in 501, 1585:
        planes = build_test_planes(side)
        print_row(f"query at {side}", planes)
        for name, job in jobs.items():
            print_row(
                name,
                (
                    measure_nanos_per_cell(side**2, partial(call_without_seed, job, floor))
                    for floor in planes.values()
                ),
            )


def call_without_seed(job: Callable[[Any], object], argument: object, _seed: int) -> None:
    job(argument)


def benchmark_files() -> None:
    sizes = [(80, 60), (1000, 1000), (5000, 37)]
    print_row("file", [f"{width}x{height}" for width, height in sizes] * 2)
    with tempfile.TemporaryDirectory() as directory:
        maps = [
            Generator(name).window(1, 0, 0, *size)
            for name in ("cave-world", "dungeon-world")
            for size in sizes
        ]
        for extension in "png", "npy", "txt", "csv", "map", "json", "tmx", "tmj", "ldtk":
            paths = [Path(directory, f"{index}.{extension}") for index in range(len(maps))]
            cell_counts = [generated_map["floor"].size for generated_map in maps]
            print_row(
                f"write {extension}",
                (
                    measure_nanos_per_cell(cell_count, partial(call_without_seed, generated_map.save, path))
                    for cell_count, generated_map, path in zip(cell_counts, maps, paths, strict=True)
                ),
            )
            recipes = [{"step": [{"op": "load", "path": path}]} for path in paths]
            print_row(
                f"read {extension}",
                (
                    measure_nanos_per_cell(cell_count, partial(call_without_seed, Generator, recipe))
                    for cell_count, recipe in zip(cell_counts, recipes, strict=True)
                ),
            )
        print_row(
            "tiles",
            (
                measure_nanos_per_cell(
                    generated_map["floor"].size, partial(call_without_seed, generated_map.tiles, "wall")
                )
                for generated_map in maps
            ),
        )


def build_and_take_dirty(world: LiveWorld, side: int, iteration: int) -> None:
    world.build((-7, -7, side, side), iteration % 2)
    world.take_dirty()


def benchmark_live() -> None:
    sides = [16, 100, 1000]
    print_row("live", sides * 2)
    worlds = [LiveWorld(Generator(name), 1) for name in ("mine-world", "dungeon-world")]
    jobs: dict[str, Callable[[LiveWorld, int, int], object]] = {
        "fill": lambda world, side, _: world.fill((-7, -7, side, side), "material"),
        "masks": lambda world, side, _: world.fill((-7, -7, side, side), "blob"),
        "window": lambda world, side, _: world.window(-7, -7, side, side),
        "window and tiles": lambda world, side, _: world.window(-7, -7, side, side).tiles("wall"),
        "path": lambda world, side, _: world.path((-1, 0), (1, 0), bound=side // 2),
        "field_of_view": lambda world, side, _: world.field_of_view((0, 0), side // 2),
        "would_cut": lambda world, side, _: world.would_cut((0, -1, 1, 3), side // 2),
        "damage": lambda world, side, iteration: world.damage((-7, -7, side, side), 1 - iteration % 2 * 2),
        "stages": lambda world, side, _: world.fill((-7, -7, side, side), "stage"),
        "spread": lambda world, side, iteration: world.spread([(0, 1)], (-7, -7, side, side), iteration),
        "build, take_dirty": build_and_take_dirty,
    }
    for world in worlds:
        world.dig((-2, 0, 5, 1))
    for name, job in jobs.items():
        print_row(
            name,
            (
                measure_nanos_per_cell(side**2, partial(job, world, side))
                for world in worlds
                for side in sides
            ),
        )


if __name__ == "__main__":
    for section in (
        benchmark_presets,
        benchmark_parameters,
        benchmark_queries,
        benchmark_files,
        benchmark_live,
    ):
        if sys.argv[1:] in ([], [section.__name__.removeprefix("benchmark_")]):
            section()
