// Checks that `JSON.parse`, which stores numbers as doubles, recovers exact positions and ids from each JSON export.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { COMMAND } from "./browser.js";

const directory = mkdtempSync(join(tmpdir(), "coordinates-"));
after(() => rmSync(directory, { recursive: true }));

const readText = (name) => readFileSync(join(directory, name), "utf8");
const runCommand = (line) => execFileSync(COMMAND, line.split(" "), { cwd: directory, stdio: "pipe" });

/** Parses each integer from its source text as a bigint, without loss of precision. */
function parseLossless(text) {
  return JSON.parse(text, (_, value, { source }) => (/^-?\d+$/.test(source) ? BigInt(source) : value));
}

/** Returns every `[x, y]` in a feature, or in its `relative` member. */
function listPositions({ x, y, center, points }) {
  return points ?? (center ? [[x, y], center] : [[x, y]]);
}

/** Returns the world positions of a feature as bigints, by the method in docs/exports.md. */
function computeWorldPositions(map, feature) {
  const origin = (map.origin_text ?? map.origin).map(BigInt);
  const offsets = feature.relative
    ? listPositions(feature.relative)
    : listPositions(feature).map((position) => position.map((value, axis) => value - map.origin[axis]));
  return offsets.map((offset) => offset.map((value, axis) => origin[axis] + BigInt(value)));
}

/** Returns the path of each integer in `value` whose magnitude exceeds `Number.MAX_SAFE_INTEGER`. */
function findUnsafeIntegers(value, path = "") {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? [path] : [];
  if (typeof value !== "object" || value === null) return [];
  const getChildPath = (key) => (Array.isArray(value) ? path : `${path}.${key}`);
  return Object.entries(value).flatMap(([key, child]) => findUnsafeIntegers(child, getChildPath(key)));
}

for (const [x, y, flags = ""] of [
  [-70n, 33n],
  [2n ** 52n - 200n, -(2n ** 52n)],
  [2n ** 53n - 99n, 5n],
  [2n ** 60n + 1n, -(2n ** 60n) - 77n],
  [3n, 2n ** 60n - 101n, " --flip-y"],
]) {
  test(`positions and ids are exact in a window at ${x}, ${y}${flags}`, () => {
    runCommand(`generate dungeon-world --seed 1 --window ${x},${y},200x200 -o a.json -o a.tmj -o a.ldtk${flags}`);
    const [map, expected] = [JSON.parse, parseLossless].map((parse) => parse(readText("a.json")));
    assert.deepEqual((map.origin_text ?? map.origin).map(BigInt), [x, y]);
    for (const list of ["rooms", "corridors", "doors", "entities", "zones"]) {
      assert(map[list].length > 0, list);
      const actual = map[list].map((feature) => computeWorldPositions(map, feature));
      assert.deepEqual(actual, expected[list].map(listPositions), list);
    }
    const coveredPath = /^\.(origin|(rooms|corridors|doors|entities|zones)\.(x|y|center|points))$/;
    assert.deepEqual(
      findUnsafeIntegers(map).filter((path) => !coveredPath.test(path)),
      [],
    );

    const [tmj, ldtk] = ["a.tmj", "a.ldtk"].map((name) => JSON.parse(readText(name)));
    assert.deepEqual(findUnsafeIntegers([tmj, ldtk]), []);
    const expectedEntities = expected.entities.map((entity) => [entity.id, entity.x, entity.y]);
    const convertEntity = (mapFields, id, pixels) => [
      BigInt(id),
      BigInt(mapFields.origin_x) + BigInt(pixels[0] / tmj.tilewidth),
      BigInt(mapFields.origin_y) + BigInt(pixels[1] / tmj.tileheight),
    ];
    const getProperties = (owner) => Object.fromEntries(owner.properties.map(({ name, value }) => [name, value]));
    const { objects } = tmj.layers.find((layer) => layer.name === "entities");
    assert.deepEqual(
      objects.map((object) =>
        convertEntity(getProperties(tmj), getProperties(object).feature_id, [object.x, object.y]),
      ),
      expectedEntities,
    );
    const getFields = (owner) =>
      Object.fromEntries(owner.fieldInstances.map((field) => [field.__identifier, field.__value]));
    const [level] = ldtk.levels;
    const { entityInstances } = level.layerInstances.find((layer) => layer.__identifier === "entities");
    assert.deepEqual(
      entityInstances.map((entity) => convertEntity(getFields(level), getFields(entity).id, entity.px)),
      expectedEntities,
    );
  });
}

test("geometry is rejected at coordinates that exceed double precision", () => {
  assert.throws(
    () => runCommand(`generate dungeon-world --seed 1 --window ${2n ** 60n},0,64x64 --geometry -o b.json`),
    /2\^40/,
  );
});
