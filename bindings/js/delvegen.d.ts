export type Integer = number | bigint;
export type Whole = Integer;
export type Seed = Integer | string;
export type Window = {
    x: Integer;
    y: Integer;
    width: number;
    height: number;
};
export type Settings = Record<string, string | number | boolean | (string | number)[]>;
export type FeatureLocation = {
    id: number;
    kind: string;
    x: Integer;
    y: Integer;
    distance: number;
    category: string;
    seed?: string;
};
export declare class DelvegenError extends Error {
    /** The error code: `bad-argument`, `bad-recipe`, `too-large`, `no-map`, `io` or `panic`. */
    code: string;
    /** @param {string} code @param {string} message */
    constructor(code: string, message: string);
}
/**
 * Loads the WebAssembly module. Call it once, before any other function.
 * @param {URL | string | BufferSource} [source] The module's URL or bytes. Defaults to delvegen.wasm next to this file.
 */
export declare function load(source?: URL | string | BufferSource): Promise<void>;
/** A validated recipe. */
export declare class Generator {
    #private;
    /** One warning for each recipe setting that has no effect. They are also logged to the console. */
    warnings: string[];
    /**
     * @param {string | { toml: string }} recipe A preset name, or an object with the recipe's TOML text.
     * @param {Settings} [settings] Overrides, such as `{ size: [80, 60], layers: ["floor"], "fill.wall": 0.5 }`.
     */
    constructor(recipe: string | {
        toml: string;
    }, settings?: Settings);
    /** Generates an entire bounded world from `seed`. @param {Seed} seed */
    generate(seed: Seed): WorldMap;
    /**
     * Generates a rectangle of the world for `seed`. Pass `x` and `y` as bigints beyond 2^53.
     * @param {Seed} seed @param {Integer} x @param {Integer} y @param {number} width @param {number} height
     */
    window(seed: Seed, x: Integer, y: Integer, width: number, height: number): WorldMap;
    /**
     * Returns the `count` sites, rooms or entities of `kind` that are nearest to `near`, nearest first, without
     * generating cells. A `maxDistance` of 0 selects the default of the `locate` command.
     * @param {Seed} seed @param {string} kind @param {[Integer, Integer]} near @param {number} [count]
     * @param {Integer} [maxDistance] @returns {FeatureLocation[]}
     */
    locate(seed: Seed, kind: string, [x, y]: [Integer, Integer], count?: number, maxDistance?: Integer): FeatureLocation[];
}
/** The layers and features of a window. It is garbage-collected and needs no explicit release. */
export declare class WorldMap {
    #private;
    width: number;
    height: number;
    /**
     * The cells of each layer in row-major order. In `floor`, 1 means walkable.
     * @type {Record<string, Uint8Array | Float32Array>}
     */
    layers: Record<string, Uint8Array | Float32Array>;
    /** @param {(arena: any) => number} fillNativeMap Internal: only `Generator` constructs maps. */
    constructor(fillNativeMap: (arena: any) => number);
    /**
     * Returns the `rooms`, `links`, `doors`, `entities`, `sites`, `roads`, `rivers` and other keys of the `.json` map format.
     * @returns {Record<string, any>}
     */
    features(): Record<string, any>;
    /** Returns the palette of `layer`, indexed by cell value. @param {string} layer */
    materials(layer: string): {
        name: string;
        color: string;
        solid: boolean;
    }[];
    /**
     * Returns the final tile ids of `layer`. The tiles of adjacent windows are seamless. The call is fastest if the map
     * extends one cell beyond `window` on each side.
     * @param {"ground" | "wall" | "prop" | "effect"} layer @param {Window} [window]
     */
    tiles(layer: "ground" | "wall" | "prop" | "effect", window?: Window): Uint16Array<ArrayBuffer>;
    /**
     * Returns every cell of a shortest path between `from` and `to`, or an empty array if no path exists.
     * @param {[Integer, Integer]} from @param {[Integer, Integer]} to @param {"four" | "octile"} [moves]
     */
    path(from: [Integer, Integer], to: [Integer, Integer], moves?: "four" | "octile"): number[][];
}
