// Loads Tiled exports in Excalibur and Phaser, in Chromium, and compares the parsed maps with the `.json` export.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { COMMAND, launchBrowser } from "./browser.js";

const MODULES = ["excalibur", "@excaliburjs/plugin-tiled", "phaser"];
const TILE_LAYERS = ["ground", "wall", "prop", "effect"];
const BUILT_IN_PROPERTIES = {
  rooms: ["depth", "route", "difficulty"],
  doors: ["room", "facing", "lock"],
  entities: ["room", "blocks", "opens"],
};
const RESERVED_NAMES = ["id", "name", "type", "x", "visible", "properties", "feature_id", "Kind", "__proto__"];
const USER_PROPERTIES = [
  ...RESERVED_NAMES.map((name) => [name, `Value of ${name}`]),
  ["text", "a\"<b>&amp;'\\n\n\t\r é龍"],
  ["empty", ""],
  ["value", -7],
  ["weight", 0.5],
  ["is_hostile", false],
];
const USER_TABLE = USER_PROPERTIES.map(([name, value]) => `${name} = ${JSON.stringify(value)}`).join(", ");
const PROPERTIES_RECIPE = `
size = [60, 60]
style = [{ of = "door", properties = { ${USER_TABLE} } }, { of = "floor", properties = { ${USER_TABLE} } }]
step = [
    { op = "bsp" }, { op = "link" }, { op = "corridors" }, { op = "doors" },
    { op = "spawn", id = "trader", count = 1, properties = { ${USER_TABLE} } },
]`;
const USER_THEME = `
tileset = { image = "atlas.png", size = 6, margin = 3, spacing = 2 }
style = [{ of = "wall", tiles = [0, 50] }, { of = "floor", tiles = [100, 101] }, { of = "entity", tiles = [109] }]`;

const directory = mkdtempSync(join(tmpdir(), "importers-"));
const runCommand = (line) => execFileSync(COMMAND, line.split(" "), { cwd: directory, stdio: "pipe" });
mkdirSync(join(directory, "art"));
runCommand("generate cave --seed 1 --size 84x92 -o art/atlas.png");
writeFileSync(join(directory, "art/theme.toml"), USER_THEME);
writeFileSync(join(directory, "properties.toml"), PROPERTIES_RECIPE);
const importMap = { imports: Object.fromEntries(MODULES.map((name) => [name, `/${name}`])) };
writeFileSync(
  join(directory, "index.html"),
  `<!doctype html><link rel="icon" href="data:,"><script type="importmap">${JSON.stringify(importMap)}</script>`,
);

const server = createServer(async (request, response) => {
  const name = new URL(request.url, "http://localhost").pathname.slice(1);
  const isModule = MODULES.includes(name);
  try {
    const body = await readFile(isModule ? fileURLToPath(import.meta.resolve(name)) : join(directory, name));
    response.writeHead(200, isModule ? { "content-type": "text/javascript" } : {}).end(body);
  } catch {
    response.writeHead(404).end();
  }
}).listen(0, "127.0.0.1");
await once(server, "listening");
const browser = await launchBrowser();
after(async () => {
  await browser.close();
  server.close();
  rmSync(directory, { recursive: true });
});

/** Returns the type, pixel bounds and properties of the Tiled object for a feature of the `.json` map `level`. */
function buildExpectedObject(level, layerName, feature) {
  const [appearance, kind] = [feature.floor ?? feature, feature.kind ?? "door"];
  const extent = [feature.width ?? 1, feature.height ?? 1];
  if (["east", "west"].includes(feature.facing)) extent.reverse();
  const { x, y } = feature.relative ?? { x: feature.x - level.origin[0], y: feature.y - level.origin[1] };
  const properties = {
    feature_id: String(feature.id),
    kind,
    asset: appearance.asset,
    godot_node_type: "area",
    "unity:isTrigger": true,
  };
  for (const name of BUILT_IN_PROPERTIES[layerName].filter((name) => (feature[name] ?? null) !== null)) {
    properties[name] = name === "room" ? String(feature[name]) : feature[name];
  }
  for (const [name, value] of Object.entries(appearance.properties)) {
    properties[RESERVED_NAMES.includes(name) ? `user_${name}` : name] = value;
  }
  return [kind, [x, y, ...extent].map((cells) => cells * level.tiles.size), properties];
}

/** Returns the expected contents of the Tiled export that corresponds to the `.json` map `level`. */
function buildExpectedMap(level) {
  const { tiles, origin } = level;
  const objects = {};
  for (const name of Object.keys(BUILT_IN_PROPERTIES).filter((name) => level[name].length > 0)) {
    objects[name] = level[name].map((feature) => buildExpectedObject(level, name, feature));
  }
  if (level.geometry) {
    objects.collision = level.geometry.collision.map(([x, y, width, height]) => [
      "solid",
      [x - origin[0], y - origin[1], width, height].map((cells) => cells * tiles.size),
      {},
    ]);
  }
  const [origin_x, origin_y] = level.origin_text ?? origin.map(String);
  return {
    size: [level.width, level.height],
    tileset: [tiles.size, tiles.margin, tiles.spacing, tiles.columns],
    properties: {
      seed: level.seed,
      origin_x,
      origin_y,
      storey: level.storey,
      relaxed: level.report.relaxed.join(", "),
    },
    tiles: Object.fromEntries(TILE_LAYERS.map((name) => [name, tiles[name]])),
    objects,
  };
}

/** Loads the Tiled map at `path` and returns its contents. Playwright evaluates this function in the page. */
async function readWithExcalibur(path) {
  const { TiledResource } = await import("@excaliburjs/plugin-tiled");
  const resource = new TiledResource(path);
  await resource.load();
  const getProperties = (owner) => Object.fromEntries((owner.properties ?? []).map(({ name, value }) => [name, value]));
  const convertObject = ({ class: type, x, y, tiledObject, properties }) => {
    // The plugin's own `properties` map has lowercase keys, which must not collide.
    if (properties.size !== (tiledObject.properties?.length ?? 0))
      throw new Error(`two property names of the ${type} object collide when lowercased`);
    return [type, [x, y, tiledObject.width, tiledObject.height], getProperties(tiledObject)];
  };
  const [{ tiledTileset, spritesheet }] = resource.tilesets;
  return {
    size: [resource.map.width, resource.map.height],
    tileset: [tiledTileset.tilewidth, tiledTileset.margin, tiledTileset.spacing, spritesheet.columns],
    properties: getProperties(resource.map),
    tiles: Object.fromEntries(resource.getTileLayers().map((layer) => [layer.name, [...layer.data]])),
    objects: Object.fromEntries(
      resource.getObjectLayers().map((layer) => [layer.name, layer.objects.map(convertObject)]),
    ),
  };
}

/** Loads the Tiled map at `path` and returns its contents. Playwright evaluates this function in the page. */
async function readWithPhaser(path) {
  const Phaser = await import("phaser");
  const [{ image, name: tilesetName }] = (await (await fetch(path)).json()).tilesets;
  const scene = await new Promise((resolve) => {
    const sceneConfig = {
      preload() {
        this.load.tilemapTiledJSON("map", path).image("atlas", image);
      },
      create() {
        resolve(this);
      },
    };
    new Phaser.Game({ type: Phaser.CANVAS, audio: { noAudio: true }, scene: sceneConfig });
  });
  const map = scene.make.tilemap({ key: "map" });
  const tileset = map.addTilesetImage(tilesetName, "atlas");
  const getProperties = (owner) => Object.fromEntries((owner.properties ?? []).map(({ name, value }) => [name, value]));
  const convertObject = (object) => [
    object.type,
    [object.x, object.y, object.width, object.height],
    getProperties(object),
  ];
  // Phaser uses the tile index -1 for an empty cell.
  const listGids = (layer) => layer.data.flat().map((tile) => Math.max(tile.index, 0));
  return {
    size: [map.width, map.height],
    tileset: [tileset.tileWidth, tileset.tileMargin, tileset.tileSpacing, tileset.columns],
    properties: getProperties(map),
    tiles: Object.fromEntries(map.layers.map((layer) => [layer.name, listGids(layer)])),
    objects: Object.fromEntries(map.objects.map((layer) => [layer.name, layer.objects.map(convertObject)])),
  };
}

const FEATURE_LAYERS = Object.keys(BUILT_IN_PROPERTIES);
for (const [commandArguments, objectLayers] of [
  ["cave", []],
  ["dungeon-keys", FEATURE_LAYERS],
  ["dungeon-keys --geometry", [...FEATURE_LAYERS, "collision"]],
  [`dungeon-world --window ${2n ** 60n},-77,100x90`, FEATURE_LAYERS],
  ["dungeon-keys --theme art/theme.toml", FEATURE_LAYERS],
  ["properties.toml", FEATURE_LAYERS],
]) {
  test(`generate ${commandArguments}`, async (context) => {
    runCommand(`generate ${commandArguments} --seed 1 --tiles -o a.json -o a.tmx -o a.tmj`);
    const expected = buildExpectedMap(JSON.parse(readFileSync(join(directory, "a.json"), "utf8")));
    assert.deepEqual(Object.keys(expected.objects), objectLayers);
    for (const [readMap, path] of [
      [readWithExcalibur, "a.tmx"],
      [readWithExcalibur, "a.tmj"],
      [readWithPhaser, "a.tmj"],
    ]) {
      await context.test(`${readMap.name} ${path}`, { timeout: 120_000 }, async (subtest) => {
        const page = await browser.newPage();
        subtest.after(() => page.close());
        const warnings = [];
        page.on("console", (message) => ["warning", "error"].includes(message.type()) && warnings.push(message.text()));
        await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
        assert.deepEqual(await page.evaluate(readMap, path), expected);
        assert.deepEqual(warnings, []);
      });
    }
  });
}
