// JavaScript bindings for browsers and Node, which call the C ABI of delvegen.wasm.

/** @typedef {number | bigint} Integer */
/** @typedef {Integer} Whole A deprecated alias of `Integer`. */
/** @typedef {Integer | string} Seed */
/** @typedef {{ x: Integer, y: Integer, width: number, height: number }} Window */
/** @typedef {Record<string, string | number | boolean | (string | number)[]>} Settings */
/**
 * @typedef {{ id: number, kind: string, x: Integer, y: Integer, distance: number, category: string, seed?: string }}
 *   FeatureLocation
 */

const ERROR_CODES = ["ok", "bad-argument", "bad-recipe", "too-large", "no-map", "io", "bad-file", "panic"];
const FIELD_KIND = 1;
const FEATURE_CATEGORIES = ["site", "room", "entity"];
const LOCATION_BYTES = 48;

/** @type {Record<string, (...values: Integer[]) => number> & { memory: WebAssembly.Memory }} */
let wasm;
/**
 * The single native map handle, and the callback that last filled it. Any other `WorldMap` is regenerated into this
 * handle when one of its methods is called.
 */
const sharedMap = { handle: 0, filledBy: /** @type {unknown} */ (undefined) };
const generatorFinalizer = new FinalizationRegistry((/** @type {number} */ handle) => wasm.dg_generator_free(handle));

export class DelvegenError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    /** The error code: `bad-argument`, `bad-recipe`, `too-large`, `no-map`, `io` or `panic`. */
    this.code = code;
  }
}

/**
 * Loads the WebAssembly module. Call it once, before any other function.
 * @param {URL | string | BufferSource} [source] The module's URL or bytes. Defaults to delvegen.wasm next to this file.
 */
export async function load(source = new URL("delvegen.wasm", import.meta.url)) {
  if (wasm) return;
  const bytes = source instanceof URL || typeof source === "string" ? await fetchBytes(source) : source;
  const { instance } = await WebAssembly.instantiate(bytes);
  wasm ??= /** @type {typeof wasm} */ (instance.exports);
  sharedMap.handle ||= withArena((arena) => arena.readOutput(wasm.dg_map_new).getUint32(0, true));
}

/** @param {URL | string} url @returns {Promise<BufferSource>} */
async function fetchBytes(url) {
  if (String(url).startsWith("file:")) {
    const moduleName = "node:fs/promises";
    return (await import(moduleName)).readFile(new URL(url));
  }
  const response = await fetch(url);
  if (!response.ok)
    throw new DelvegenError("io", `cannot fetch ${url}: HTTP ${response.status} ${response.statusText}`);
  return response.arrayBuffer();
}

/** @param {number} address */
function createView(address) {
  return new DataView(wasm.memory.buffer, address >>> 0);
}

/** @param {number} address */
function readString(address) {
  const bytes = new Uint8Array(wasm.memory.buffer, address >>> 0);
  return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
}

/** @param {Integer} value */
function toInt64(value) {
  const exact = typeof value === "bigint" || Number.isSafeInteger(value) ? BigInt(value) : undefined;
  if (exact !== undefined && exact === BigInt.asIntN(64, exact)) return exact;
  throw new DelvegenError(
    "bad-argument",
    `integer argument ${value} is invalid: expected a safe integer or a signed 64-bit bigint`,
  );
}

/** Returns `value` as a number if that is exact. @param {bigint} value */
function narrowInteger(value) {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Converts a `DgLocation`. @param {DataView} location @param {string} kind @returns {FeatureLocation} */
function readLocation(location, kind) {
  const category = FEATURE_CATEGORIES[location.getInt32(40, true)];
  return {
    id: Number(location.getBigUint64(0, true)),
    kind,
    x: narrowInteger(location.getBigInt64(8, true)),
    y: narrowInteger(location.getBigInt64(16, true)),
    distance: location.getFloat64(24, true),
    category,
    ...(category === "site" && { seed: String(location.getBigUint64(32, true)) }),
  };
}

/** @param {number} status */
function checkStatus(status) {
  if (status) throw new DelvegenError(ERROR_CODES[status], readString(wasm.dg_last_error()));
}

/** Owns the allocations of one call. Any native call may grow the memory and detach views, so no view is cached. */
class Arena {
  /** @type {[number, number][]} */
  allocations = [];

  /** @param {number} bytes */
  allocate(bytes) {
    const address = bytes < 2 ** 31 ? wasm.dg_alloc(bytes) >>> 0 : 0;
    if (!address) throw new DelvegenError("too-large", `out of memory: could not allocate ${bytes} bytes`);
    this.allocations.push([address, bytes]);
    return address;
  }

  /** @param {ArrayBufferView} values */
  writeBytes(values) {
    const address = this.allocate(values.byteLength);
    new Uint8Array(wasm.memory.buffer).set(new Uint8Array(values.buffer, 0, values.byteLength), address);
    return address;
  }

  /** @param {string} text */
  writeString(text) {
    return this.writeBytes(new TextEncoder().encode(`${text}\0`));
  }

  /** @param {Window} [window] */
  writeRect(window) {
    return window ? this.writeBytes(BigInt64Array.from([window.x, window.y, window.width, window.height], toInt64)) : 0;
  }

  /** @param {Seed} seed */
  parseSeed(seed) {
    if (typeof seed !== "string" && typeof seed !== "bigint") toInt64(seed);
    return this.readOutput((out) => wasm.dg_seed(this.writeString(String(seed)), out)).getBigUint64(0, true);
  }

  /** @param {(out: number) => number} operation */
  readOutput(operation) {
    const out = this.allocate(32);
    checkStatus(operation(out));
    return new DataView(wasm.memory.buffer.slice(out, out + 32));
  }

  /** @param {number} bytes @param {(buffer: number) => number} fill */
  readCells(bytes, fill) {
    const address = this.allocate(bytes);
    checkStatus(fill(this.writeBytes(Uint32Array.of(address, bytes, 0, 0))));
    return /** @type {ArrayBuffer} */ (wasm.memory.buffer.slice(address, address + bytes));
  }

  /** @template T @param {(out: number) => number} operation @param {number} size @param {(item: DataView) => T} readItem */
  readList(operation, size, readItem) {
    const list = this.readOutput(operation);
    const itemsAddress = list.getUint32(0, true);
    return Array.from({ length: list.getUint32(4, true) }, (_, index) =>
      readItem(createView(itemsAddress + index * size)),
    );
  }
}

/** @template T @param {(arena: Arena) => T} operation */
function withArena(operation) {
  if (!wasm) throw new DelvegenError("bad-argument", "the WebAssembly module is not loaded: await load() first");
  const arena = new Arena();
  try {
    return operation(arena);
  } catch (error) {
    throw error instanceof WebAssembly.RuntimeError
      ? new DelvegenError("panic", "the WebAssembly module trapped: out of memory, or an internal panic")
      : error;
  } finally {
    for (const [address, bytes] of arena.allocations) wasm.dg_dealloc(address, bytes);
  }
}

/** A validated recipe. */
export class Generator {
  #handle;

  /**
   * @param {string | { toml: string }} recipe A preset name, or an object with the recipe's TOML text.
   * @param {Settings} [settings] Overrides, such as `{ size: [80, 60], layers: ["floor"], "fill.wall": 0.5 }`.
   */
  constructor(recipe, settings = {}) {
    /** @type {(name: string, value: Settings[string]) => unknown} */
    const formatSetting = (name, value) =>
      name.includes(".") ? JSON.stringify(value) : [value].flat().join(name === "size" ? "x" : ",");
    if (typeof recipe !== "string" && typeof recipe?.toml !== "string")
      throw new DelvegenError(
        "bad-argument",
        `\`recipe\` of type ${typeof recipe} is invalid: expected a preset name or { toml: string }`,
      );
    this.#handle = withArena((arena) => {
      const settingPointers = Object.entries(settings).map(([name, value]) =>
        arena.writeString(`${name}=${formatSetting(name, value)}`),
      );
      const [open, text] =
        typeof recipe === "string" ? [wasm.dg_generator_open, recipe] : [wasm.dg_generator_parse, recipe.toml];
      return arena
        .readOutput((out) =>
          open(
            arena.writeString(text),
            arena.writeBytes(Uint32Array.from(settingPointers)),
            settingPointers.length,
            out,
          ),
        )
        .getUint32(0, true);
    });
    generatorFinalizer.register(this, this.#handle);
    const lines = withArena((arena) =>
      readString(arena.readOutput((out) => wasm.dg_generator_get_warnings(this.#handle, out)).getUint32(0, true)),
    );
    /** One warning for each recipe setting that has no effect. They are also logged to the console. */
    this.warnings = lines ? lines.split("\n") : [];
    for (const warning of this.warnings) console.warn(`delvegen: ${warning}`);
  }

  /** Generates an entire bounded world from `seed`. @param {Seed} seed */
  generate(seed) {
    return this.#createMap(seed);
  }

  /**
   * Generates a rectangle of the world for `seed`. Pass `x` and `y` as bigints beyond 2^53.
   * @param {Seed} seed @param {Integer} x @param {Integer} y @param {number} width @param {number} height
   */
  window(seed, x, y, width, height) {
    return this.#createMap(seed, { x, y, width, height });
  }

  /**
   * Returns the `count` sites, rooms or entities of `kind` that are nearest to `near`, nearest first, without
   * generating cells. A `maxDistance` of 0 selects the default of the `locate` command.
   * @param {Seed} seed @param {string} kind @param {[Integer, Integer]} near @param {number} [count]
   * @param {Integer} [maxDistance] @returns {FeatureLocation[]}
   */
  locate(seed, kind, [x, y], count = 1, maxDistance = 0) {
    if (toInt64(count) < 0 || toInt64(maxDistance) < 0)
      throw new DelvegenError(
        "bad-argument",
        `\`count\` = ${count} or \`maxDistance\` = ${maxDistance} is invalid: expected a non-negative integer`,
      );
    return withArena((arena) => {
      // The last element is the 32-bit pointer `kind` of `DgLocateQuery`, followed by its padding.
      const query = arena.writeBytes(BigInt64Array.from([x, y, maxDistance, arena.writeString(kind)], toInt64));
      const address = arena.allocate(count * LOCATION_BYTES);
      const length = arena
        .readOutput((out) => wasm.dg_generator_locate(this.#handle, arena.parseSeed(seed), query, address, count, out))
        .getUint32(0, true);
      return Array.from({ length }, (_, index) => readLocation(createView(address + index * LOCATION_BYTES), kind));
    });
  }

  /** @param {Seed} seed @param {Window} [window] */
  #createMap(seed, window) {
    return new WorldMap((arena) =>
      wasm.dg_generate(this.#handle, arena.parseSeed(seed), arena.writeRect(window), sharedMap.handle),
    );
  }
}

/** The layers and features of a window. It is garbage-collected and needs no explicit release. */
export class WorldMap {
  #fillNativeMap;

  /** @param {(arena: any) => number} fillNativeMap Internal: only `Generator` constructs maps. */
  constructor(fillNativeMap) {
    this.#fillNativeMap = fillNativeMap;
    const rect = this.#withNativeMap((arena) => arena.readOutput((out) => wasm.dg_map_rect(sharedMap.handle, out)));
    this.width = Number(rect.getBigUint64(16, true));
    this.height = Number(rect.getBigUint64(24, true));
    /**
     * The cells of each layer in row-major order. In `floor`, 1 means walkable.
     * @type {Record<string, Uint8Array | Float32Array>}
     */
    this.layers = this.#withNativeMap((arena) => {
      const readItem = (/** @type {DataView} */ layer) => [layer.getUint32(0, true), layer.getInt32(4, true)];
      const layers = arena
        .readList((out) => wasm.dg_map_layers(sharedMap.handle, out), 8, readItem)
        .map(([name, kind]) => {
          const ArrayType = kind === FIELD_KIND ? Float32Array : Uint8Array;
          const bytes = this.width * this.height * ArrayType.BYTES_PER_ELEMENT;
          return [
            readString(name),
            new ArrayType(arena.readCells(bytes, (buffer) => wasm.dg_map_copy(sharedMap.handle, name, buffer))),
          ];
        });
      return Object.fromEntries(layers);
    });
  }

  /** @template T @param {(arena: Arena) => T} operation */
  #withNativeMap(operation) {
    return withArena((arena) => {
      if (sharedMap.filledBy !== this.#fillNativeMap) {
        sharedMap.filledBy = undefined;
        checkStatus(this.#fillNativeMap(arena));
        sharedMap.filledBy = this.#fillNativeMap;
      }
      return operation(arena);
    });
  }

  /**
   * Returns the `rooms`, `links`, `doors`, `entities`, `sites`, `roads`, `rivers` and other keys of the `.json` map format.
   * @returns {Record<string, any>}
   */
  features() {
    return JSON.parse(
      this.#withNativeMap((arena) =>
        readString(arena.readOutput((out) => wasm.dg_map_json(sharedMap.handle, out)).getUint32(0, true)),
      ),
    );
  }

  /** Returns the palette of `layer`, indexed by cell value. @param {string} layer */
  materials(layer) {
    const readItem = (/** @type {DataView} */ material) => ({
      name: readString(material.getUint32(0, true)),
      color: `#${material.getUint32(4, true).toString(16).padStart(6, "0")}`,
      solid: material.getUint8(12) === 1,
    });
    return this.#withNativeMap((arena) =>
      arena.readList((out) => wasm.dg_map_materials(sharedMap.handle, arena.writeString(layer), out), 16, readItem),
    );
  }

  /**
   * Returns the final tile ids of `layer`. The tiles of adjacent windows are seamless. The call is fastest if the map
   * extends one cell beyond `window` on each side.
   * @param {"ground" | "wall" | "prop" | "effect"} layer @param {Window} [window]
   */
  tiles(layer, window) {
    const { width, height } = window ?? this;
    return new Uint16Array(
      this.#withNativeMap((arena) =>
        arena.readCells(2 * width * height, (buffer) =>
          wasm.dg_map_tiles(sharedMap.handle, arena.writeString(layer), arena.writeRect(window), buffer),
        ),
      ),
    );
  }

  /**
   * Returns every cell of a shortest path between `from` and `to`, or an empty array if no path exists.
   * @param {[Integer, Integer]} from @param {[Integer, Integer]} to @param {"four" | "octile"} [moves]
   */
  path(from, to, moves = "octile") {
    const endpoints = [...from, ...to].map(toInt64);
    const readItem = (/** @type {DataView} */ cell) => [0, 8].map((offset) => Number(cell.getBigInt64(offset, true)));
    return this.#withNativeMap((arena) =>
      arena.readList(
        (out) => wasm.dg_map_path(sharedMap.handle, ...endpoints, arena.writeString(moves), out),
        16,
        readItem,
      ),
    );
  }
}
