"""Benchmarks the same jobs through Rust, the CLI, C and Python, in microseconds, with the CLI's peak memory.

Run `hosts/run.py` first to build the artifacts, and add `target/release/python` to `PYTHONPATH`. C is called
through `ctypes`, which adds about 2 us per call. CLI times include process startup and file output.
"""

import ctypes
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import delvegen
from survey import measure_seconds, print_row

BUILD_DIRECTORY = Path(__file__).resolve().parent.parent / "target/release"
LIBRARY = ctypes.CDLL(str(BUILD_DIRECTORY / "libdelvegen.so"))
SIZES = [(33, 17), (1000, 1000), (5000, 37), (3163, 3163)]
CELLS = ctypes.create_string_buffer(3163 * 3163)
# BUFFER is a DgBuffer without row padding, and LIST is storage for a DgList out parameter.
BUFFER = (ctypes.c_size_t * 4)(ctypes.addressof(CELLS), len(CELLS))
LIST = (ctypes.c_size_t * 2)()


def call_c(name: str, *arguments: Any) -> None:
    c_arguments = (ctypes.c_int64(item) if isinstance(item, int) else item for item in arguments)
    if status := getattr(LIBRARY, f"dg_{name}")(*c_arguments):
        raise delvegen.Error(f"dg_{name} returned status {status}, expected 0 (DG_OK)")


def create_c_handle(name: str, *arguments: Any) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call_c(name, *arguments, ctypes.byref(handle))
    return handle


def create_c_generator(name: str, *settings: str) -> ctypes.c_void_p:
    setting_strings = (ctypes.c_char_p * len(settings))(*map(str.encode, settings))
    return create_c_handle("generator_open", name.encode(), setting_strings, len(settings))


def measure_micros(job: Callable[[int], object]) -> str:
    return f"{measure_seconds(job) * 1e6:.0f}"


def time_command(arguments: str) -> tuple[str, str]:
    """Runs the CLI three times, and returns the minimum duration in microseconds and the peak RSS in MiB."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        timed_command = ["time", "--format=%M", str(BUILD_DIRECTORY / "delvegen"), *arguments.split()]
        stderr = subprocess.run(timed_command, capture_output=True, check=True).stderr
        times.append(time.perf_counter() - start)
    return f"{min(times) * 1e6:.0f}", f"{int(stderr.split()[-1]) / 1024:.0f}"


def time_preset(name: str, width: int, height: int) -> None:
    size = f"{width}x{height}"
    c_map = create_c_handle("map_new")
    native = create_c_generator(name, f"size={size}", "layers=floor")
    python = delvegen.Generator(name, size=(width, height), layers=["floor"])

    def generate_with_c(seed: int) -> None:
        call_c("generate", native, seed, None, c_map)
        call_c("map_copy", c_map, b"floor", BUFFER)

    times = [measure_micros(generate_with_c), measure_micros(lambda seed: python.generate(seed)["floor"])]
    bench_command = [
        str(BUILD_DIRECTORY / "delvegen"),
        "bench",
        name,
        "--size",
        size,
        "--features",
        "--seconds",
        "0.1",
        "--json",
    ]
    rust_micros = 1e6 / json.loads(subprocess.check_output(bench_command))["maps_per_second"]
    print_row(
        f"{name} {size}",
        [f"{rust_micros:.0f}", *times, *time_command(f"generate {name} --size {size} --seed 1 -o map.npy")],
    )
    LIBRARY.dg_map_free(c_map)
    LIBRARY.dg_generator_free(native)


def time_files(name: str, width: int, height: int) -> None:
    size = f"{width}x{height}"
    c_map = create_c_handle("map_new")
    call_c("generate", create_c_generator(name, f"size={size}"), 1, None, c_map)
    python = delvegen.Generator(name, size=(width, height)).generate(1)
    time_command(f"bake {name} --size {size} --seed 1 -o map.dlv")

    def time_export(path: str) -> None:
        times = [
            measure_micros(lambda _: call_c("map_save", c_map, path.encode(), None)),
            measure_micros(lambda _: python.save(path)),
        ]
        print_row(f"{path} {name} {size}", ["", *times, *time_command(f"export map.dlv -o {path}")])

    def time_import(path: str) -> None:
        Path("load.toml").write_text(f"step = [{{ op = 'load', path = '{path}' }}]")
        times = [
            measure_micros(lambda _: LIBRARY.dg_generator_free(create_c_generator("load.toml"))),
            measure_micros(lambda _: delvegen.Generator("load.toml")),
        ]
        print_row(f"read {path} {size}", ["", *times, *time_command(f"check {path}")])

    for extension in "json", "tmx", "tmj", "ldtk", "png", "npy", "txt", "csv", "map":
        time_export(f"map.{extension}")
    for extension in ["dlv", "png", "npy", "txt", "csv", "map"] if name == "cave-world" else []:
        time_import(f"map.{extension}")
    print_row(f"measures {name} {size}", ["", "", "", *time_command("check map.dlv --measures")])
    print_row(
        f"scenarios {name} {size}",
        ["", "", "", *time_command("scenarios map.dlv --count 100 --seed 1 -o map.scen")],
    )
    print_row(f"solve {name} {size}", ["", "", "", *time_command("solve map.dlv map.scen")])


def time_live(name: str, side: int) -> None:
    native, python = (
        create_c_handle("live_new", create_c_generator(name), 1, None),
        delvegen.LiveWorld(delvegen.Generator(name), 1),
    )
    area = (-7, -7, side, side)
    c_map = create_c_handle("map_new")
    rect = (ctypes.c_int64 * 4)(*area)
    jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "fill": (
            partial(call_c, "live_fill", native, rect, b"blob", BUFFER),
            partial(python.fill, area, "blob"),
        ),
        "read": (partial(call_c, "live_read", native, rect, c_map), partial(python.window, *area)),
        "heal": (partial(call_c, "live_damage", native, rect, -1, LIST), partial(python.damage, area, -1)),
        "build": (partial(call_c, "live_build", native, rect, 0), partial(python.build, area, 0)),
        "take_dirty": (partial(call_c, "live_take_dirty", native, LIST, LIST), python.take_dirty),
        "save": (partial(call_c, "live_save", native, b"game.dls"), partial(python.save, "game.dls")),
        "load": (partial(call_c, "live_load", native, b"game.dls"), partial(python.load, "game.dls")),
    }
    for job, calls in jobs.items():
        print_row(
            f"{job} {name} {side}",
            ["", *(measure_micros(partial(lambda call, _: call(), call)) for call in calls)],
        )


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    print_row("job", ["Rust", "C", "Python", "command", "its MiB"])
    for preset in delvegen.presets():
        for size in SIZES:
            try:
                time_preset(preset, *size)
            except delvegen.Error:
                print_row(f"{preset} {size[0]}x{size[1]}", ["no map"])
    for preset in "cave-world", "dungeon-world":
        for size in (80, 60), (1000, 1000):
            time_files(preset, *size)
    for preset in "mine-world", "dungeon-world":
        for side in 16, 1000:
            time_live(preset, side)
