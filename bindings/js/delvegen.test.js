import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { crc32 } from "node:zlib";
import { Generator, load } from "./delvegen.js";

await load();

test("catalogue checksums match", () => {
  const lines = readFileSync(new URL("../../tests/catalogue.txt", import.meta.url), "utf8")
    .trim()
    .split("\n");
  assert(lines.length > 100);
  for (const line of lines) {
    const [name, seed, window, expectedCrc] = line.split(" ");
    const [x, y, width, height] = window.split(/[,x]/).map(BigInt);
    const { layers } = new Generator(name).window(BigInt(seed), x, y, Number(width), Number(height));
    const words = Object.values(layers).map((cells) =>
      cells instanceof Float32Array ? cells : Uint32Array.from(cells),
    );
    assert.equal(
      words.reduce((crc, cells) => crc32(cells, crc), 0),
      Number.parseInt(expectedCrc, 16),
      line,
    );
  }
});

test("a map retains its features, tiles and paths after another map is generated", () => {
  const generator = new Generator("dungeon-keys", { theme: "snow" });
  const level = generator.generate("1");
  generator.generate(2);
  const { entities, seed } = level.features();
  const [start, exit] = ["start", "exit"].map((kind) => entities.find((entity) => entity.kind === kind));
  const path = level.path([start.x, start.y], [exit.x, exit.y]);
  assert.deepEqual([seed, path.at(-1), level.materials("cells")[1].name], ["1", [exit.x, exit.y], "wall"]);
  assert(path.every(([x, y]) => level.layers.floor[y * level.width + x]));
  assert(level.tiles("prop", { ...exit, width: 1, height: 1 })[0] > 0);
});

test("the example in docs/embedding.md runs", async () => {
  const markdown = readFileSync(new URL("../../docs/embedding.md", import.meta.url), "utf8");
  const program = markdown.match(/```js\n([^`]*)/)[1].replace("./", new URL(".", import.meta.url).href);
  await assert.doesNotReject(import(`data:text/javascript,${encodeURIComponent(program)}`));
});

test("a small window matches the same cells of a large window", () => {
  const world = new Generator(
    { toml: "step = [{ op = 'fill' }, { op = 'automaton' }, { op = 'connect' }]" },
    { size: ["endless", 3000], "fill.wall": 0.5 },
  );
  const [large, small] = [world.window(1, -1500, 0, 3000, 3000), world.window(1, -7, 2000, 64, 1)];
  assert.deepEqual(large.layers.floor.slice(2000 * 3000 + 1493).slice(0, 64), small.layers.floor);
});

test("invalid arguments throw errors and the module remains usable", () => {
  assert.throws(() => new Generator("cavee"), { code: "bad-argument", message: /did you mean `cave`/ });
  assert.throws(() => new Generator("cave", { "fill.wall": 7 }), { code: "bad-recipe" });
  assert.throws(() => new Generator("cave", { "fill.wall": 1 }).generate(1), { code: "no-map" });
  assert.throws(() => new Generator("terrain-world").window(1, 0, 0, 2 ** 20, 2 ** 20), { code: "too-large" });
  assert.throws(() => new Generator("cave").window(1, 2n ** 64n, 0, 9, 9), { code: "bad-argument" });
  assert.throws(() => new Generator({ toml: "step = [{ op = 'load', path = 'a.txt' }]" }).generate(1), /a\.txt/);
  assert.equal(new Generator("cave").generate(1).layers.floor.length, 4800);
});

test("edge tiles of a window match those of a larger window", () => {
  const world = new Generator("cave-world");
  const window = { x: 0, y: 0, width: 64, height: 64 };
  assert.deepEqual(world.window(1, 0, 0, 64, 64).tiles("wall"), world.window(1, -9, -9, 99, 99).tiles("wall", window));
});

test("a setting with no effect logs a warning", (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  assert.deepEqual(new Generator("cave").warnings, []);
  assert.match(new Generator("cave", { level: 3 }).warnings[0], /`level` = 3 has no effect/);
  assert.equal(warn.mock.callCount(), 1);
});

test("locate matches the sites of a map", () => {
  const toml =
    "step = [{ op = 'noise', frequency = 0.004, into = 'height' }, { op = 'rivers', min_catchment = 3 }," +
    " { op = 'fill', wall = 0 }, { op = 'sites', kind = 'village', spacing = 80 }, { op = 'roads' }]";
  const generator = new Generator({ toml }, { size: [600, 600] });
  const { sites, roads, rivers } = generator.generate(1).features();
  assert(roads.length > 0 && rivers.length > 0);
  const { id, x, y } = sites[0];
  const [{ seed, ...nearest }, second] = generator.locate(1, "village", [x - 3, y + 4], 2);
  assert.deepEqual(nearest, { id, kind: "village", x, y, distance: 5, category: "site" });
  assert(/^\d+$/.test(seed) && second.distance >= 75);
  assert.deepEqual(generator.locate(1, "village", [x - 3, y + 4], 1, 4), []);
  assert.throws(() => generator.locate(1, "vilage", [0, 0]), { message: /did you mean `village`/ });
  const [shop] = new Generator("dungeon-world").locate(1, "shop", [2n ** 60n, 0]);
  assert.equal(Math.round(Math.hypot(Number(shop.x - 2n ** 60n), shop.y)), Math.round(shop.distance));
});
