"""Tests the command's output and input formats against NumPy, Pillow, SciPy and jsonschema.

Usage: python tests/readers.py PATH/TO/delvegen
"""

import io
import json
import runpy
import struct
import subprocess
import sys
import tempfile
import tomllib
import unittest
import zlib
from contextlib import chdir
from pathlib import Path

import jsonschema
import numpy as np
from PIL import Image
from scipy import ndimage

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(sys.argv.pop(1)).resolve()
GEOGRAPHY_RECIPE = """
step = [
    { op = "noise", into = "height", frequency = 0.004 },
    { op = "rivers", node_spacing = 16, max_length = 512, min_catchment = 8, sea_level = 0.42 },
    { op = "threshold", from = "height", wall_below = 0.42 },
    { op = "sites", kind = "village", spacing = 80, away = { water = 4 } },
    { op = "roads" },
]
"""


def run_command(arguments):
    return subprocess.check_output([COMMAND, *arguments.split()], text=True)


def read_world(path):
    """Parses the world file at `path` according to docs/file-format.md, independently of the crate."""
    data = Path(path).read_bytes()
    magic, version, state, header_bytes, checksum = struct.unpack_from("<8sI4sII", data)
    assert (magic, version, state) == (b"\x89DLV\r\n\x1a\n", 1, b"DONE")
    assert zlib.crc32(data[24:header_bytes]) == checksum
    width, height = struct.unpack_from("<QQ", data, 40)
    tile_width, tile_height, _, layer_count, recipe_bytes = struct.unpack_from("<5I", data, 80)
    layer_table = [struct.unpack_from("<32sII", data, 128 + 40 * index) for index in range(layer_count)]
    recipe = tomllib.loads(data[128 + 40 * layer_count :][:recipe_bytes].decode())
    columns, rows = -(-width // tile_width), -(-height // tile_height)
    block_count = columns * rows * sum(1 if kind == 1 else bits for _, kind, bits in layer_table)
    checksums = iter(struct.unpack_from(f"<{block_count}I", data, header_bytes))

    def round_up_to_page(size):
        return -(-size // 4096) * 4096

    offset = round_up_to_page(header_bytes + 4 * block_count)
    layers = {}
    for row, column in np.ndindex(rows, columns):
        for name, kind, bits in layer_table:
            cells = 0
            for bit in range(1 if kind == 1 else bits):
                size = round_up_to_page(tile_width * tile_height * (32 if kind == 1 else 1) // 8)
                block, offset = data[offset : offset + size], offset + size
                assert zlib.crc32(block) == next(checksums)
                if kind == 1:
                    cells = np.frombuffer(block, "<f4")
                else:
                    cells += np.unpackbits(np.frombuffer(block, np.uint8), bitorder="little") << bit
            cells = cells[: tile_width * tile_height]
            grid = layers.setdefault(name.rstrip(b"\0").decode(), [[] for _ in range(rows)])
            grid[row].append(cells.reshape(tile_height, tile_width)[:, : width - column * tile_width])
    layers = {name: np.block(grid)[:height] for name, grid in layers.items()}
    if struct.unpack_from("<I", data, 100) == (1,):
        x, y = struct.unpack_from("<qq", data, 24)
        features = layers["features"] = [set() for _ in range(11)]
        for row, column in np.ndindex(rows, columns):
            start, size, checksum = struct.unpack_from("<QII", data, offset)
            offset += 16
            assert zlib.crc32(data[start : start + size]) == checksum
            record = read_record(data[start : start + size], x + column * tile_width, y + row * tile_height)
            for merged, tile_features in zip(features, record, strict=True):
                merged.update(tile_features)
        (offset,) = struct.unpack_from("<Q", data, offset)
    assert offset == len(data)
    return recipe, layers


def read_record(data, left, top):
    stream = io.BytesIO(data)

    def read_varint():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + (read_varint() << 7)

    def read_point(origin=(left, top)):
        x, y = (-(n + 1) // 2 if n % 2 else n // 2 for n in (read_varint(), read_varint()))
        return origin[0] + x, origin[1] + y

    def read_polyline():
        points = [(left, top)]
        for _ in range(read_varint()):
            points.append(read_point(points[-1]))
        return tuple(points[1:])

    def read_rect():
        return *read_point(), read_varint(), read_varint()

    def read_optional():
        return read_varint() if read_varint() else None

    def read_string():
        return strings[read_varint()]

    def read_list(*field_readers):
        return [tuple(read_field() for read_field in field_readers) for _ in range(read_varint())]

    strings = [stream.read(read_varint()).decode() for _ in range(read_varint())]
    record = [
        read_list(read_string, read_rect),
        read_list(
            read_varint,
            read_string,
            read_optional,
            read_rect,
            read_point,
            read_varint,
            read_optional,
            read_optional,
            read_optional,
            lambda: stream.read(4),
        ),
        read_list(read_varint, read_varint),
        read_list(read_varint, read_varint, lambda: tuple(read_list(read_point))),
        read_list(read_varint, read_point, read_varint, read_varint, read_varint, read_optional),
        read_list(read_varint, read_point, read_optional, read_optional, read_string),
        read_list(read_string, read_varint, read_rect),
        read_list(read_rect),
    ]
    if stream.tell() < len(data):
        read_list(read_string, read_rect, read_varint, read_varint)
    if stream.tell() < len(data):
        record += [
            read_list(read_varint, read_string, read_point, read_varint),
            read_list(read_varint, read_varint, read_varint, read_varint, read_polyline),
            read_list(read_varint, read_optional, read_varint, read_polyline),
        ]
    else:
        record += [[], [], []]
    assert not stream.read()
    return record


class FileFormatTests(unittest.TestCase):
    def setUp(self):
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def test_planes_match_across_formats(self):
        run_command("generate cave-dense --size 1301x777 --seed 5 -o a.npy -o a.png -o a.csv -o a.txt")
        floor = np.load("a.npy")
        self.assertEqual((floor.dtype, floor.shape), (np.bool_, (777, 1301)))
        self.assertEqual(ndimage.label(floor)[1], 1)
        np.testing.assert_array_equal(np.array(Image.open("a.png").convert("L")) > 127, floor)
        np.testing.assert_array_equal(np.loadtxt("a.csv", delimiter=",") == 1, floor)
        text = np.array([list(line) for line in Path("a.txt").read_text().splitlines()])
        np.testing.assert_array_equal(text == ".", floor)

    def test_fields_match_across_formats(self):
        run_command("generate hills --size 301x77 --seed 5 --layer height -o a.npy -o a.png -o a.csv")
        height = np.load("a.npy")
        self.assertEqual(height.dtype, np.float32)
        np.testing.assert_allclose(np.array(Image.open("a.png")) / 65535, height, atol=1e-5)
        np.testing.assert_array_equal(np.loadtxt("a.csv", np.float32, delimiter=","), height)

    def test_materials_match_across_formats(self):
        run_command("bake strata --size 700x77 --seed 5 -o w.dlv")
        run_command("export w.dlv --layer material -o a.npy -o a.png -o a.csv -o a.txt")
        palette = tomllib.loads(run_command("presets strata"))["material"]
        indices = np.load("a.npy")
        self.assertEqual((indices.dtype, len(np.unique(indices))), (np.uint8, len(palette)))
        colours = np.array([list(bytes.fromhex(material["color"][1:])) for material in palette])
        np.testing.assert_array_equal(Image.open("a.png").convert("RGB"), colours[indices])
        np.testing.assert_array_equal(np.loadtxt("a.csv", delimiter=","), indices)
        symbols = np.array([material["symbol"] for material in palette])
        self.assertEqual(Path("a.txt").read_text().splitlines(), ["".join(row) for row in symbols[indices]])

    def test_documented_example_loads_batch(self):
        run_command("batch cave --size 43x30 --count 300 --seed 1 --unique --packed --measures -o caves.npy")
        run_command("batch cave --size 43x30 --count 300 --seed 1 -o plain.npy")
        markdown = (ROOT / "docs" / "datasets.md").read_text()
        Path("example.py").write_text(markdown.split("```python")[1].split("```")[0])
        loaded = runpy.run_path("example.py")
        maps, rows = np.load("plain.npy"), loaded["rows"]
        np.testing.assert_array_equal(loaded["train"], maps[rows["split"] == "train"])
        np.testing.assert_allclose(rows["floor_share"], maps.mean(axis=(1, 2)), atol=1e-6)
        wall_region_counts = [ndimage.label(~floor, np.ones((3, 3)))[1] for floor in maps]
        np.testing.assert_array_equal(rows["loops"] + 1, wall_region_counts)

    def test_world_file_matches_format_specification(self):
        world = "overworld --seed 5 --window -600,-30,1100x700"
        run_command(f"bake {world} --layer height --layer biome --layer floor -o w.dlv")
        recipe, layers = read_world("w.dlv")
        self.assertEqual(recipe["keep"], list(layers))
        for name, cells in layers.items():
            run_command(f"generate {world} --layer {name} -o a.npy")
            np.testing.assert_array_equal(cells, np.load("a.npy"))

    def test_features_match_across_json_cells_and_world_file(self):
        run_command("generate dungeon-world --window -600,-50,700x300 --seed 5 -o w.dlv -o a.json")
        run_command("export w.dlv -o b.json")
        level, layers = json.loads(Path("a.json").read_text()), read_world("w.dlv")[1]
        self.assertEqual(json.loads(Path("b.json").read_text()), level)
        self.assertEqual((level["origin"], level["seed"], level["report"]["relaxed"]), ([-600, -50], "5", []))
        _, rooms, links, _, doors, entities, *_ = layers["features"]
        self.assertEqual(sorted(map(list, links)), level["links"])
        expected = {(r["id"], r["kind"], (r["x"], r["y"], r["width"], r["height"])) for r in level["rooms"]}
        self.assertEqual({(room[0], room[1], room[3]) for room in rooms}, expected)
        expected = {(e["id"], (e["x"], e["y"]), e["kind"]) for e in level["entities"]}
        self.assertEqual({(e[0], e[1], json.loads(e[4])["kind"]) for e in entities}, expected)
        door_cells = {(x - 600, y - 50) for y, x in np.argwhere(layers["cells"] == 4).tolist()}
        self.assertEqual({door[1] for door in doors}, door_cells)
        self.assertEqual({(door["x"], door["y"]) for door in level["doors"]}, door_cells)
        np.testing.assert_array_equal(np.array([list(row) for row in level["floor"]]) == ".", layers["floor"])

    def test_geography_matches_across_json_and_world_file(self):
        Path("r.toml").write_text(GEOGRAPHY_RECIPE)
        run_command("generate r.toml --window -300,-200,700x600 --seed 1 -o w.dlv -o a.json")
        level = json.loads(Path("a.json").read_text())
        jsonschema.validate(level, json.loads(run_command("schema --map")))
        sites, roads, rivers = read_world("w.dlv")[1]["features"][8:]
        self.assertTrue(sites and roads and rivers)

        def get_points(feature):
            return tuple(map(tuple, feature["points"]))

        expected = {(s["id"], s["kind"], (s["x"], s["y"]), int(s["seed"])) for s in level["sites"]}
        self.assertEqual(sites, expected)
        self.assertEqual(roads, {(r["id"], *r["sites"], r["width"], get_points(r)) for r in level["roads"]})
        expected = {(r["id"], r["downstream"], r["width"], get_points(r)) for r in level["rivers"]}
        self.assertEqual(rivers, expected)

    def test_check_counts_match_scipy(self):
        floor = np.random.default_rng(1).random((203, 311)) < 0.55
        writers = {
            "a.npy": lambda path: np.save(path, floor),
            "b.npy": lambda path: np.save(path, np.asfortranarray(floor * -2.5)),
            "c.npy": lambda path: np.save(path, floor.astype(">i4") * 256),
            "d.csv": lambda path: np.savetxt(path, floor, delimiter=","),
            "e.png": lambda path: Image.fromarray(floor.astype(np.uint16)).save(path),
        }
        for mode in ["1", "L", "P", "LA", "RGB", "RGBA"]:
            writers[f"{mode}-mode.png"] = Image.fromarray(floor).convert(mode).save
        for path, write_file in writers.items():
            write_file(path)
            report = json.loads(run_command(f"check {path} --json"))
            expected = [311, 203, floor.sum(), ndimage.label(floor)[1]]
            self.assertEqual(list(report.values()), expected, path)

    def test_image_import_tolerates_jpeg_artifacts_for_each_wall_color(self):
        run_command("generate cave --seed 1 -o a.npy")
        floor = np.load("a.npy").repeat(7, axis=0).repeat(7, axis=1)
        for wall_color in [(0, 0, 0), (255, 0, 0), (0, 0, 255)]:
            Image.fromarray(np.where(floor[..., None], 255, wall_color).astype(np.uint8)).save(
                "a.jpg", quality=90
            )
            Image.open("a.jpg").save("a.png")
            run_command("export a.png -o b.npy")
            np.testing.assert_array_equal(np.load("b.npy"), floor)

    def test_schema_accepts_presets_and_rejects_invalid_recipe(self):
        schema = json.loads(run_command("schema"))
        for line in run_command("presets").splitlines():
            jsonschema.validate(tomllib.loads(run_command(f"presets {line.split()[0]}")), schema)
        with self.assertRaises(jsonschema.ValidationError):
            jsonschema.validate({"step": [{"op": "fill", "wall": 2}]}, schema)


if __name__ == "__main__":
    unittest.main()
