"""Tests generators, maps, baked worlds and live worlds."""

import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import zlib
from functools import partial
from pathlib import Path

import delvegen
import numpy as np
import pytest
from delvegen import Generator, LiveWorld
from PIL import Image

ROOT = Path(__file__).parents[3]
CATALOGUE = [line.split() for line in (ROOT / "tests/catalogue.txt").read_text().splitlines()]


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "delvegen", *map(str, arguments)], check=True)


def compute_crc(layers):
    words = (cells if cells.dtype == np.float32 else cells.astype(np.uint32) for cells in layers)
    return f"{zlib.crc32(b''.join(cells.tobytes() for cells in words)):08x}"


def test_catalogue_checksums_match_in_python_and_cli(tmp_path):
    assert {row[0] for row in CATALOGUE} == set(delvegen.presets())
    for name, seed, window, expected_crc in CATALOGUE:
        generated_map = Generator(name).window(int(seed), *map(int, window.replace("x", ",").split(",")))
        assert compute_crc(dict(generated_map).values()) == expected_crc, name
        for layer in generated_map:
            run_command(
                "generate",
                name,
                "--seed",
                seed,
                "--window",
                window,
                "--layer",
                layer,
                "-o",
                tmp_path / f"{layer}.npy",
            )
        assert compute_crc(np.load(tmp_path / f"{layer}.npy") for layer in generated_map) == expected_crc, (
            name
        )


def test_documentation_examples_run(tmp_path):
    blocks = (ROOT / "docs/python.md").read_text().split("```python\n")[1:]
    assert len(blocks) > 3
    script = "\n".join(block.split("```")[0] for block in blocks)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_dict_and_file_with_overrides_generate_same_world(tmp_path):
    steps = [{"op": "fill", "wall": np.float64(0.5)}, {"op": "automaton", "rule": "B678/S345678"}]
    (tmp_path / "a.toml").write_text("step = [{ op = 'fill' }, { op = 'automaton' }]")
    overridden = Generator(
        tmp_path / "a.toml", size=(33, 17), set={"fill.wall": 0.5, "automaton.rule": "B678/S345678"}
    )
    floor = Generator({"size": (33, 17), "step": steps}).generate("hello")["floor"]
    assert floor.shape == (17, 33) and floor.dtype == bool and 0 < floor.sum() < floor.size
    assert np.array_equal(floor, overridden.generate("hello")["floor"])
    assert Generator(overridden, size=(None, 9)).size == (None, 9)


def test_batch_matches_cli_and_fills_strided_out(tmp_path):
    cave = Generator("cave")
    run_command("batch", "cave", "--seed", -1, "--count", 300, "-o", tmp_path / "a.npy")
    maps = cave.batch(seed=-1, count=300)
    assert np.array_equal(maps, np.load(tmp_path / "a.npy"))
    assert np.array_equal(maps[7], cave.generate(cave.batch_seed(-1, 7))["floor"])
    for out in np.ones((5, 60, 80), bool), np.ones((5, 60, 160), np.uint8)[::-1, :, ::2]:
        assert cave.batch(-1, 5, first=295, out=out) is out and np.array_equal(out, maps[295:])
    heights = Generator("terrain").batch(1, 2, layer="height", window=(3, 4, 9, 5))
    assert (
        heights.shape == (2, 5, 9) and heights.dtype == np.float32 and cave.batch(1, 0).shape == (0, 60, 80)
    )


def test_field_view_outlives_map():
    generated_map = Generator("terrain", layers="height").generate(1)
    heights, copy = generated_map["height"], generated_map.layer("height")
    assert (
        np.shares_memory(heights, generated_map["height"])
        and not heights.flags.writeable
        and copy.flags.writeable
    )
    del generated_map
    Generator("terrain", layers="height").generate(2)
    assert np.array_equal(heights, copy)


def test_dungeon_has_features_tiles_and_preview(tmp_path):
    level = Generator("dungeon-keys").generate(1)
    assert all(level["floor"][door["y"], door["x"]] for door in level.features["doors"])
    run_command("generate", "dungeon-keys", "--seed", 1, "--layer", "tiles.wall", "-o", tmp_path / "a.npy")
    assert np.array_equal(level.tiles("wall"), np.load(tmp_path / "a.npy"))
    assert Image.open(io.BytesIO(level._repr_png_())).size == (600, 600)
    assert level.rect == (0, 0, *level["floor"].shape[::-1])
    assert level.materials("cells")[1]["name"] == "wall" and "cells" in level


def test_pickle_preserves_referenced_files_and_difficulty_level(tmp_path):
    (tmp_path / "hall.txt").write_text("###\n#..\n")
    hall = Generator({"step": [{"op": "load", "path": tmp_path / "hall.txt"}], "size": [3, 2]})
    (tmp_path / "hall.txt").unlink()
    assert str(pickle.loads(pickle.dumps(hall)).generate(1)) == "###\n#..\n"
    (tmp_path / "cell.txt").write_text("#.#\n###\n")
    assert str(Generator(hall, set={"load.path": tmp_path / "cell.txt"}).generate(1)) == "#.#\n###\n"
    with pytest.raises(ValueError, match="`level` = 20 is invalid: expected 1"):
        Generator(Generator("cave-levels", level=1), level=20)
    for name in "cave-levels", "dungeon":
        generator = Generator(name, level=9)
        restored_map = pickle.loads(pickle.dumps(generator)).generate(1)
        assert restored_map.features == generator.generate(1).features and str(restored_map) == str(
            generator.generate(1)
        )


WORLD = Generator("cave-world")


def count_floor_cells(seed):
    live = LiveWorld(WORLD, seed)
    live.set_view((0, 0, 16, 16))
    while not len(live.poll()[0]):
        pass
    return WORLD.window(seed, 0, 0, 1500, 1500)["floor"].sum(), live.fill((0, 0, 9, 9)).sum()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forked_process_generates_after_thread_pool_starts():
    expected, _inherited = [count_floor_cells(seed) for seed in range(4)], LiveWorld(WORLD, 1)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(count_floor_cells, range(4)).get(120) == expected


@pytest.mark.parametrize(
    "job",
    [
        lambda directory: partial(WORLD.bake, path=directory / "a.dlv", window=(0, 0, 1 << 16, 1 << 16)),
        lambda _: partial(WORLD.window, x=0, y=0, width=40000, height=40000),
        lambda _: partial(Generator("dungeon").batch, count=100_000),
        lambda _: Generator("cave", set={"require.loops": {"min": 900}, "require.tries": 10**6}).generate,
    ],
)
def test_long_call_releases_gil_and_sigint_cancels_it(job, tmp_path):
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    # `extend` appends the result before Python next checks for signals, so `results` is non-empty if the
    # call ran to completion.
    results = []
    with pytest.raises(KeyboardInterrupt):
        results.extend(map(job(tmp_path), [1]))
    assert not results


def test_live_world_streams_edits_and_saves(tmp_path):
    Generator("mine-world").bake(1, tmp_path / "mine.dlv", window=(-64, -64, 128, 128))
    baked, area = pickle.loads(pickle.dumps(delvegen.World(tmp_path / "mine.dlv"))), (-20, -20, 40, 40)
    world, floor = (
        LiveWorld.open(tmp_path / "mine.dlv", margin=0, background=False),
        baked.window(*area)["floor"],
    )
    assert baked.rect == (-64, -64, 128, 128)
    world.set_view(area)
    while world.work():
        pass
    arrived, left = world.poll()
    assert (len(arrived), len(left), world.fill(arrived[0], "blob").shape) == (16, 0, (16, 16))
    x, y, _ = world.blast((0, 0), 15, 999).T
    assert len(x) > 0 and len(world.take_dirty()[0]) == len(x) and not floor[y + 20, x + 20].any()
    floor[y + 20, x + 20] = True
    world.build((1, 1), "ore")
    floor[21, 21] = False
    world.host_data = b"abc"
    world.save(tmp_path / "game.dls")
    world = LiveWorld.open(tmp_path / "game.dls")
    assert np.array_equal(world.fill(area), floor) and np.array_equal(world.window(*area)["floor"], floor)
    assert (
        world.host_data == b"abc"
        and world.cell((1, 1))["health"] == 160
        and world.would_cut((0, 0)) == (False, None)
    )
    assert len(world.path((-3, 0), (3, 0))) == 7 and world.spread([("air", "ore")], area, 0, chance=1) >= 8


def test_invalid_arguments_raise_descriptive_errors(tmp_path):
    cave = Generator("cave")
    read_only = np.zeros((1, 60, 80), bool)
    read_only.flags.writeable = False
    (tmp_path / "a.dlv").write_text("text")
    for call, error, expected_message in [
        (lambda: Generator("cavee"), ValueError, "did you mean `cave`"),
        (
            lambda: Generator({"step": [{"op": "fill", "wal": 1}]}),
            delvegen.RecipeError,
            "^step `fill`: unknown",
        ),
        (lambda: Generator("cave", set={"fill.wall": 1}).generate(1), delvegen.NoMapError, "no floor"),
        (lambda: cave.generate(1.5), TypeError, "float"),
        (lambda: cave.generate(1)["flor"], KeyError, "did you mean `floor`"),
        (lambda: cave.window(1, 0, 0, -4, 4), ValueError, "-4x4"),
        (lambda: cave.batch(1, 2, out=read_only), ValueError, r"\[2, 60, 80\]"),
        (lambda: cave.batch(1, 1, out=read_only), ValueError, "not writable"),
        (lambda: cave.batch(1, 10**12), MemoryError, "allocate"),
        (lambda: WORLD.generate(1), ValueError, "endless"),
        (lambda: delvegen.World(tmp_path / "none.dlv"), FileNotFoundError, "none.dlv"),
        (lambda: delvegen.World(tmp_path / "a.dlv"), delvegen.FileError, "not a world file"),
    ]:
        with pytest.raises(error, match=expected_message):
            call()


def test_window_tiles_match_cli(tmp_path):
    window = ("cave-world", "--seed", 1, "--window", "0,0,64x64")
    run_command("generate", *window, "--layer", "tiles.wall", "-o", tmp_path / "wall.npy")
    run_command("generate", *window, "-o", tmp_path / "a.tmj")
    expected = (tmp_path / "a.tmj").read_text()
    generator = Generator("cave-world")
    generator.bake(1, tmp_path / "w.dlv", window=(0, 0, 64, 64))
    for chunk in [
        generator.window(1, 0, 0, 64, 64),
        delvegen.World(tmp_path / "w.dlv").window(0, 0, 64, 64),
        LiveWorld(generator, 1).window(0, 0, 64, 64),
    ]:
        assert np.array_equal(chunk.tiles("wall"), np.load(tmp_path / "wall.npy"))
        chunk.save(tmp_path / "a.tmj")
        assert (tmp_path / "a.tmj").read_text() == expected


def test_output_cannot_overwrite_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_command("generate", "cave", "--seed", 1, "-o", "in.npy", "-o", "in.dlv")
    original_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    steps = [
        {"op": "load", "path": "in.npy"},
        {"op": "load", "id": "baked", "path": "in.dlv"},
        {"op": "dilate"},
    ]
    loaded = Generator({"step": steps})
    monkeypatch.chdir(tmp_path.parent)
    for generator in [loaded, pickle.loads(pickle.dumps(loaded)), Generator(loaded, features=False)]:
        for write in [
            partial(generator.generate(1).save, tmp_path / "in.npy"),
            partial(generator.save_batch, 1, 2, tmp_path / "in.npy"),
            partial(generator.bake, 1, tmp_path / "in.dlv"),
        ]:
            with pytest.raises(delvegen.RequestError, match="would replace the input"):
                write()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_files


def test_unused_options_raise_and_unused_parameters_warn(tmp_path):
    hills = Generator("hills", layers=["floor", "height"]).generate(1)
    for name, options, expected_message in [
        ("a.npy", {"tiles": True, "scale": 4}, "`tiles` requires an output"),
        ("a.tmx", {"layer": "height"}, "`height` would not be in the output"),
        ("a.png", {"value_range": (0, 2)}, "picture of a field"),
    ]:
        with pytest.raises(delvegen.RequestError, match=expected_message):
            hills.save(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
    hills.save(tmp_path / "a.png", layer="height", value_range=(-1, 1))
    assert np.allclose(np.array(Image.open(tmp_path / "a.png")) / 65535, (hills["height"] + 1) / 2, atol=1e-4)
    with pytest.warns(delvegen.RecipeWarning, match="`level` = 3 has no effect"):
        assert len(Generator("cave", level=3).warnings) == 1


def test_locate_matches_map_features(tmp_path):
    steps = [
        {"op": "noise", "frequency": 0.004, "into": "height"},
        {"op": "rivers", "min_catchment": 3},
        {"op": "fill", "wall": 0},
        {"op": "sites", "kind": "village", "spacing": 80},
        {"op": "roads"},
    ]
    generator = Generator({"size": [600, 600], "step": steps})
    features = generator.generate(1).features
    assert features["roads"] and features["rivers"]
    sites = sorted(features["sites"], key=lambda site: ((site["x"] + 5) ** 2 + site["y"] ** 2, site["id"]))
    locations = generator.locate(1, "village", (-5, 0), 3)
    keys = ("id", "kind", "x", "y")
    assert [[row[key] for key in keys] for row in locations] == [
        [row[key] for key in keys] for row in sites[:3]
    ]
    assert locations[0]["category"] == "site" and isinstance(locations[0]["seed"], int)
    generator.bake(1, tmp_path / "villages.dlv")
    assert delvegen.World(tmp_path / "villages.dlv").locate("village", (-5, 0), count=3) == locations
    assert LiveWorld(generator, 1).locate("village", (-5, 0)) == locations[:1]
    assert generator.locate(1, "village", (-5, 0), max_distance=4) == []
    with pytest.raises(delvegen.RequestError, match="did you mean `village`"):
        generator.locate(1, "vilage", (0, 0))
