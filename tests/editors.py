"""Opens exports with Tiled's rasteriser, pytmx and pytiled-parser, and validates LDtk and JSON maps.

Usage: python tests/editors.py PATH/TO/delvegen
LDTK_SCHEMA is the path of LDtk's JSON_SCHEMA.json, which is not part of the project.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from contextlib import chdir
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytiled_parser
import pytmx
from PIL import Image

COMMAND = Path(sys.argv.pop(1)).resolve()
LDTK_SCHEMA = Path(os.environ.get("LDTK_SCHEMA", "missing")).resolve()

USER_THEME = """
tileset = { image = "atlas.png", size = 6, margin = 3, spacing = 2, set = "SET" }
style = [
    { of = "wall", tiles = [0, 50] },
    { of = "floor", tiles = [100, 101, 102], weights = [5, 1, 1] },
    { of = "door", tiles = [103] },
    { of = "entity", tiles = [109] },
]
"""

TILE_LAYERS = ("ground", "wall", "prop", "effect")
TRIGGER_PROPERTIES = {"godot_node_type": "area", "unity:isTrigger": True}
BUILT_IN_PROPERTIES = {
    "rooms": ("depth", "route", "difficulty"),
    "doors": ("room", "facing", "lock"),
    "entities": ("room", "blocks", "opens"),
}
# The attribute names are read from the installed pytmx, so the test fails if a release adds an attribute.
RESERVED_NAMES = {
    *dir(pytmx.TiledObject(None, ElementTree.Element("object"), {})),
    *("class", "opacity", "points", "feature_id", "kind", "asset"),
}
USER_PROPERTIES = {
    **{name: f"value of {name}" for name in sorted(RESERVED_NAMES)},
    "text": "a\"<b>&amp;'\\n\n\t\r é龍",
    "empty": "",
    "value": -7,
    "weight": 0.5,
    "is_hostile": False,
}


def run_command(arguments):
    return subprocess.check_output([COMMAND, *arguments.split()], text=True)


def read_pixels(path):
    return np.asarray(Image.open(path).convert("RGBA")).astype(int)


def rasterize_with_tiled(path):
    """Renders the tile layers of the map at `path` with `tmxrasterizer`, and returns the pixels."""
    layer_flags = [argument for name in TILE_LAYERS for argument in ("--show-layer", name)]
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "XDG_RUNTIME_DIR": os.getcwd()}
    subprocess.run(["tmxrasterizer", *layer_flags, path, "tiled.png"], check=True, env=environment)
    return read_pixels("tiled.png")


def write_user_atlas():
    Path("art").mkdir()
    noise = np.random.default_rng(1).integers(0, 256, (3 + 11 * 8 + 1, 3 + 10 * 8 + 1, 3), dtype=np.uint8)
    Image.fromarray(noise).save("art/atlas.png")


def write_user_properties_recipe():
    """Writes `properties.toml`, which sets `USER_PROPERTIES` on entities, doors and rooms."""
    table = ", ".join(f"{name} = {json.dumps(value)}" for name, value in USER_PROPERTIES.items())
    Path("properties.toml").write_text(f"""
        size = [60, 60]
        style = [{{ of = "door", properties = {{ {table} }} }}, {{ of = "floor", properties = {{ {table} }} }}]
        step = [
            {{ op = "bsp" }}, {{ op = "link" }}, {{ op = "corridors" }}, {{ op = "doors" }},
            {{ op = "spawn", id = "trader", count = 1, properties = {{ {table} }} }},
        ]
    """)


def build_expected_object(level, layer_name, feature):
    """Returns the type, pixel bounds and properties of the Tiled object for a feature of a `.json` map."""
    appearance, kind = feature.get("floor", feature), feature.get("kind", "door")
    extent = [feature.get("width", 1), feature.get("height", 1)]
    if feature.get("facing") in ("east", "west"):
        extent.reverse()
    bounds = [feature["x"] - level["origin"][0], feature["y"] - level["origin"][1], *extent]
    properties = {
        "feature_id": str(feature["id"]),
        "kind": kind,
        "asset": appearance["asset"],
        **TRIGGER_PROPERTIES,
    }
    for name in BUILT_IN_PROPERTIES[layer_name]:
        if feature.get(name) is not None:
            properties[name] = str(feature[name]) if name == "room" else feature[name]
    for name, value in appearance["properties"].items():
        properties[f"user_{name}" if name in RESERVED_NAMES else name] = value
    return kind, [cells * level["tiles"]["size"] for cells in bounds], properties


def build_expected_map(level):
    """Returns the expected contents of the Tiled export that corresponds to the `.json` map `level`."""
    tiles, (origin_x, origin_y) = level["tiles"], level["origin"]
    objects = {
        name: [build_expected_object(level, name, feature) for feature in level[name]]
        for name in BUILT_IN_PROPERTIES
        if level[name]
    }
    if "geometry" in level:
        objects["collision"] = [
            ("solid", [cells * tiles["size"] for cells in (x - origin_x, y - origin_y, width, height)], {})
            for x, y, width, height in level["geometry"]["collision"]
        ]
    return {
        "size": [level["width"], level["height"]],
        "tileset": [tiles[key] for key in ("size", "margin", "spacing", "columns")],
        "image": Path(tiles["image"]).read_bytes(),
        "properties": {
            "seed": level["seed"],
            "origin_x": str(origin_x),
            "origin_y": str(origin_y),
            "storey": level["storey"],
            "relaxed": ", ".join(level["report"]["relaxed"]),
        },
        "tiles": {name: tiles[name] for name in TILE_LAYERS},
        "objects": objects,
    }


def read_with_pytmx(path):
    tiled_map = pytmx.TiledMap(path)
    (tileset,) = tiled_map.tilesets
    # pytmx renumbers tiles, and `tiledgidmap` maps its GIDs to the GIDs in the file.
    file_gids = {0: 0, **tiled_map.tiledgidmap}
    return {
        "size": [tiled_map.width, tiled_map.height],
        "tileset": [tileset.tilewidth, tileset.margin, tileset.spacing, tileset.columns],
        "image": Path(tileset.source).read_bytes(),
        "properties": tiled_map.properties,
        "tiles": {
            layer.name: [file_gids[gid] for row in layer.data for gid in row]
            for layer in tiled_map.layers
            if isinstance(layer, pytmx.TiledTileLayer)
        },
        "objects": {
            layer.name: [
                (item.type, [item.x, item.y, item.width, item.height], item.properties) for item in layer
            ]
            for layer in tiled_map.objectgroups
        },
    }


def read_with_pytiled_parser(path):
    tiled_map = pytiled_parser.parse_map(Path(path))
    (tileset,) = tiled_map.tilesets.values()
    return {
        "size": list(tiled_map.map_size),
        "tileset": [tileset.tile_width, tileset.margin, tileset.spacing, tileset.columns],
        "image": tileset.image.read_bytes(),
        "properties": tiled_map.properties,
        "tiles": {
            layer.name: [gid for row in layer.data for gid in row]
            for layer in tiled_map.layers
            if isinstance(layer, pytiled_parser.TileLayer)
        },
        "objects": {
            layer.name: [
                (item.class_, [*item.coordinates, *item.size], item.properties)
                for item in layer.tiled_objects
            ]
            for layer in tiled_map.layers
            if isinstance(layer, pytiled_parser.ObjectLayer)
        },
    }


def find_missing_keys(value, node, schema):
    """Yields `Type.key` for each key that the schema `node` declares and an object in `value` lacks."""
    if "$ref" in node:
        target = schema
        for key in node["$ref"].split("/")[1:]:
            target = target[key]
        yield from find_missing_keys(value, target, schema)
    for alternative in node.get("oneOf", []):
        yield from find_missing_keys(value, alternative, schema)
    if isinstance(value, list):
        for item in value:
            yield from find_missing_keys(item, node.get("items", {}), schema)
    elif isinstance(value, dict):
        for key, child_node in node.get("properties", {}).items():
            if key in value:
                yield from find_missing_keys(value[key], child_node, schema)
            # `__FORCED_REFS` exists only for code generators, and is not nullable.
            elif key != "__FORCED_REFS":
                yield f"{node['title']}.{key}"


class EditorExportTests(unittest.TestCase):
    def setUp(self):
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def assert_rendering_matches_tiled(self, arguments, offset=0, tolerance=0):
        run_command(f"{arguments} --tiles -o a.png -o a.tmx -o a.tmj")
        expected = read_pixels("a.png")
        # For an offset layer, Tiled enlarges the image by `offset` pixels. That layer ends half a tile before
        # the image edge, so the last `offset` rows and columns are not compared.
        height, width = expected.shape[0] - offset, expected.shape[1] - offset
        for path in ("a.tmx", "a.tmj"):
            actual = rasterize_with_tiled(path)[offset:, offset:]
            self.assertEqual(actual.shape, expected.shape, arguments)
            self.assertLessEqual(
                np.abs(actual - expected)[:height, :width].max(), tolerance, f"{arguments}: {path}"
            )

    def test_tiled_rendering_matches_png_with_built_in_atlas(self):
        run_command("bake dungeon-world --window -100,-100,300x300 --seed 2 -o world.dlv")
        for arguments, offset in [
            ("generate dungeon-keys --seed 1 --geometry", 0),
            ("generate dungeon-keys --seed 2 --flip-y --theme snow --set tileset.set=sides", 0),
            ("generate underworld --seed 1 --window -40,60,90x70 --set tileset.set=dual", 8),
            ("export world.dlv --window -30,-9,77x60 --theme desert", 0),
        ]:
            # Shadows are translucent, and Tiled and delvegen round alpha blending differently.
            self.assert_rendering_matches_tiled(arguments, offset, tolerance=2)

    def test_tiled_rendering_equals_png_with_user_atlas(self):
        write_user_atlas()
        for kind, offset in [("blob", 0), ("sides", 0), ("dual", 3)]:
            Path("art/theme.toml").write_text(USER_THEME.replace("SET", kind))
            self.assert_rendering_matches_tiled("generate dungeon --seed 3 --theme art/theme.toml", offset)

    def assert_readers_match_json(self, arguments):
        """Exports a map, compares each reader's result with the `.json`, and returns the expected map."""
        run_command(f"generate {arguments} --seed 1 --tiles -o a.json -o a.tmx -o a.tmj")
        expected = build_expected_map(json.loads(Path("a.json").read_text()))
        for read_map, path in [
            (read_with_pytmx, "a.tmx"),
            (read_with_pytiled_parser, "a.tmx"),
            (read_with_pytiled_parser, "a.tmj"),
        ]:
            with self.subTest(arguments=arguments, reader=read_map.__name__, path=path):
                self.assertEqual(read_map(path), expected)
        return expected

    def test_python_readers_load_presets(self):
        for arguments, object_layers in [
            ("cave", []),
            ("dungeon-keys", ["rooms", "doors", "entities"]),
            ("dungeon-keys --geometry", ["rooms", "doors", "entities", "collision"]),
            (f"dungeon-world --window {2**60},-{2**60},150x90", ["rooms", "doors", "entities"]),
        ]:
            self.assertEqual(list(self.assert_readers_match_json(arguments)["objects"]), object_layers)

    def test_python_readers_load_a_user_tileset(self):
        write_user_atlas()
        Path("art/theme.toml").write_text(USER_THEME.replace("SET", "blob"))
        expected = self.assert_readers_match_json("dungeon --theme art/theme.toml --geometry")
        self.assertEqual(expected["tileset"], [6, 3, 2, 10])

    def test_python_readers_load_reserved_property_names(self):
        write_user_properties_recipe()
        objects = self.assert_readers_match_json("properties.toml")["objects"]
        for layer_name in BUILT_IN_PROPERTIES:
            _, _, properties = objects[layer_name][0]
            self.assertEqual(properties["user_name"], "value of name")
            self.assertEqual(properties["text"], USER_PROPERTIES["text"])

    def test_tile_ids_match_across_formats(self):
        run_command("generate mine --seed 1 --layer tiles.wall --tiles -o a.npy -o a.csv -o a.json")
        ids = np.load("a.npy")
        self.assertEqual((ids.dtype, ids.shape), (np.uint16, (48, 64)))
        np.testing.assert_array_equal(np.loadtxt("a.csv", delimiter=","), ids)
        self.assertEqual(json.loads(Path("a.json").read_text())["tiles"]["wall"], ids.ravel().tolist())

    def test_geometry_with_y_up_covers_the_floor(self):
        run_command(
            "generate dungeon --seed 1 --size 100x120 --geometry --cell-size 0.5 --y-up -o a.json -o a.npy"
        )
        level, floor = json.loads(Path("a.json").read_text()), np.load("a.npy")[::-1]
        for name, expected in [("walkable", floor), ("collision", ~floor)]:
            covered = np.zeros(floor.shape, int)
            for x, y, width, height in (np.array(level["geometry"][name]) * 2).astype(int):
                covered[y : y + height, x : x + width] += 1
            np.testing.assert_array_equal(covered, expected)
        positions = [(marker["x"], marker["y"]) for marker in level["geometry"]["markers"]]
        features = level["doors"] + level["entities"]
        self.assertEqual(
            positions, [((feature["x"] + 0.5) / 2, (119.5 - feature["y"]) / 2) for feature in features]
        )

    def test_json_maps_validate_against_schema(self):
        schema = json.loads(run_command("schema --map"))
        for arguments in [
            "cave",
            "dungeon-keys --tiles --geometry",
            "dungeon-world --window -9,-9,200x200",
            f"dungeon-world --window {2**60},0,200x200",
        ]:
            run_command(f"generate {arguments} --seed 1 -o a.json")
            level = json.loads(Path("a.json").read_text())
            jsonschema.validate(level, schema)
        del level["doors"][0]["lock"]
        self.assertRaises(jsonschema.ValidationError, jsonschema.validate, level, schema)

    @unittest.skipUnless(LDTK_SCHEMA.is_file(), "LDTK_SCHEMA is not the path of an existing file")
    def test_projects_validate_against_ldtk_schema(self):
        validator = jsonschema.Draft7Validator(json.loads(LDTK_SCHEMA.read_text()))
        for arguments in ["dungeon-keys --window 30,30,50x40", "mine --set tileset.set=dual"]:
            run_command(f"generate {arguments} --seed 1 -o a.ldtk")
            project = json.loads(Path("a.ldtk").read_text())
            validator.validate(project)
        del project["levels"][0]["layerInstances"][0]["__cWid"]
        self.assertFalse(validator.is_valid(project))

    @unittest.skipUnless(LDTK_SCHEMA.is_file(), "LDTK_SCHEMA is not the path of an existing file")
    def test_projects_have_every_key_of_the_ldtk_schema(self):
        schema = json.loads(LDTK_SCHEMA.read_text())
        for arguments in ["mine --set tileset.set=dual", "dungeon-keys --window 30,30,50x40"]:
            run_command(f"generate {arguments} --seed 1 -o a.ldtk")
            project = json.loads(Path("a.ldtk").read_text())
            self.assertEqual(set(find_missing_keys(project, schema, schema)), set())
        del project["defs"]["entities"][0]["fieldDefs"][0]["regex"]
        self.assertEqual(list(find_missing_keys(project, schema, schema)), ["Field definition.regex"])


if __name__ == "__main__":
    unittest.main()
