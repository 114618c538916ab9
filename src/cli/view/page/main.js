// The explorer page: requests pictures and cell data from the server when the controls or the camera change.

import { Camera } from "./camera.js";
import { createElement, createPanel, formatValue } from "./controls.js";

/** @typedef {import("./camera.js").Box} Box */
/** @typedef {import("./controls.js").Table} Table */

const POLL_INTERVAL_MS = 300;

const getElement = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("map"));
const camera = new Camera(canvas);
/** The text that was entered for each edited `ID.PARAM`. @type {Map<string, string>} */
const overrides = new Map();
/** @type {{ steps: Table[], tables: Table[], window: string | null, theme: string } | undefined} */
let recipe;
/**
 * The most recently received picture, which is displayed until the next response.
 * @type {{ image: ImageBitmap, box: Box, scale: number } | undefined}
 */
let lastPicture;
/** @type {string | undefined} */
let selectedLayer;
/** @type {number[] | undefined} */
let pointer;
let loadedSettingsJson = "";
let isFramed = false;
let isRecipeInvalid = true;

class RequestError extends Error {
  /** @param {{ error: string, step?: string }} body */
  constructor({ error, step }) {
    super(error);
    this.step = step;
  }
}

/** Posts `body` as JSON, and throws a `RequestError` on failure. @param {string} path @param {unknown} body */
async function postJson(path, body = null) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new RequestError({ error: "cannot connect to the delvegen server; run `delvegen view` again" });
  });
  if (response.ok) return response;
  const isJsonError = response.headers.get("Content-Type") === "application/json";
  throw new RequestError(isJsonError ? await response.json() : { error: await response.text() });
}

/** Shows `error` and highlights its step's panel, or clears both if it is undefined. @param {unknown} [error] */
function showError(error) {
  getElement("error").hidden = !error;
  getElement("error").textContent = error instanceof Error ? error.message : "";
  for (const details of document.querySelectorAll("details")) {
    const hasError = error instanceof RequestError && !!error.step && error.step === details.dataset.id;
    details.classList.toggle("faulty", hasError);
    details.open ||= hasError;
  }
}

/**
 * Returns a function that runs `task` immediately. Calls while `task` runs are coalesced into one rerun.
 * @param {() => Promise<void>} task
 */
function coalesceCalls(task) {
  let isRunning = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      await task().catch(showError);
    }
    isRunning = false;
  };
}

function getSettings() {
  const stage = Number(getElement("stage").value);
  return {
    seed: getElement("seed").value.trim() || undefined,
    set: [...overrides].map(([key, text]) => `${key}=${text}`),
    theme: getElement("theme").value,
    stage: stage < (recipe?.steps.length ?? 0) ? stage : undefined,
    layer: selectedLayer,
  };
}

const formatWindow = (/** @type {Box} */ [left, top, right, bottom]) =>
  `${left},${top},${right - left}x${bottom - top}`;

/** @param {string} id @param {string[]} names @param {string} selectedName */
function setOptions(id, names, selectedName) {
  getElement(id).replaceChildren(
    ...names.map((name) => createElement("option", { value: name, selected: name === selectedName }, name)),
  );
}

function resetCamera() {
  const [x, y, width, height] = recipe?.window?.split(/[,x]/).map(BigInt) ?? [];
  camera.frameBox(recipe?.window ? [x, y, x + width, y + height] : camera.bounds);
}

function paintCanvas() {
  const context = canvas.getContext("2d");
  if (!context || !lastPicture) return;
  const { image, box, scale } = lastPicture;
  const [x, y] = camera.cellToPixel(box.slice(0, 2));
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingEnabled = false;
  context.drawImage(image, x, y, (image.width * camera.scale) / scale, (image.height * camera.scale) / scale);
}

const refreshPicture = coalesceCalls(async () => {
  if (isRecipeInvalid) return;
  const startTime = performance.now();
  const settings = getSettings();
  if (loadedSettingsJson !== JSON.stringify(settings)) {
    const world = await (await postJson("world", settings)).json();
    loadedSettingsJson = JSON.stringify(settings);
    setOptions("layer", world.layers, world.layer);
    getElement("toml").textContent = world.toml;
    camera.bounds = world.bounds.map(BigInt);
    if (!isFramed) resetCamera();
    isFramed = true;
  }
  camera.panBy([0, 0]);
  camera.enforceCellLimit();
  const box = camera.getVisibleBox();
  const scale = camera.scale;
  const response = await postJson("picture", {
    settings,
    window: formatWindow(box),
    zoom: scale < 1 ? { shrink: 1 / scale } : { enlarge: scale },
    coloring: getElement("coloring").value,
    overlays: [...document.querySelectorAll("#overlays :checked")].map((input) => input.getAttribute("name")),
  });
  const image = await createImageBitmap(await response.blob());
  lastPicture?.image.close();
  lastPicture = { image, box, scale };
  paintCanvas();
  if (!isRecipeInvalid) showError();
  const zoom = scale < 1 ? `1/${1 / scale}` : scale;
  getElement("status").textContent =
    `--window ${formatWindow(box)} --scale ${zoom} · ${Math.round(performance.now() - startTime)} ms`;
  canvas.dispatchEvent(new Event("drawn"));
  refreshInspector();
});

const refreshInspector = coalesceCalls(async () => {
  const [x, y] = camera.pixelToCell(pointer ?? [0, 0]);
  const [left, top, right, bottom] = camera.bounds;
  const isInside = pointer && !isRecipeInvalid && left <= x && x < right && top <= y && y < bottom;
  const response = isInside
    ? await postJson("cell", { settings: getSettings(), cell: `${x},${y},1x1` }).catch(() => null)
    : null;
  /** @type {[string, string][]} */
  const properties = response ? await response.json() : [];
  getElement("cell").replaceChildren(
    ...properties.flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]),
  );
});

function handleCameraMove() {
  paintCanvas();
  refreshPicture();
}

function showPanels() {
  const oldPanels = [...getElement("tables").querySelectorAll("details")];
  const panels = [...(recipe?.steps ?? []), ...(recipe?.tables ?? [])].map((table) =>
    createPanel(table, overrides, refreshPicture),
  );
  for (const [index, details] of panels.entries()) {
    details.open =
      oldPanels.find((oldPanel) => oldPanel.dataset.id === details.dataset.id)?.open ??
      index < Math.min(3, panels.length - 1);
  }
  getElement("tables").replaceChildren(...panels);
}

function showStage() {
  const { stage } = getSettings();
  getElement("stage-name").textContent = stage === undefined ? "finished" : (recipe?.steps[stage].id ?? "");
}

/** Reloads the recipe. Each override is kept, unless its parameter has changed in the file. */
async function loadRecipe() {
  isRecipeInvalid = true;
  const previousRecipe = recipe;
  const loadedRecipe = await (await postJson("recipe")).json();
  const describeParameter = (/** @type {typeof recipe} */ version, /** @type {string} */ key) => {
    const table = [...(version?.steps ?? []), ...(version?.tables ?? [])].find(({ id }) => key.startsWith(`${id}.`));
    return table && `${table.op} ${formatValue(table.values[key.slice(table.id.length + 1)])}`;
  };
  for (const key of overrides.keys())
    if (describeParameter(previousRecipe, key) !== describeParameter(loadedRecipe, key)) overrides.delete(key);
  const { stage } = getSettings();
  recipe = loadedRecipe;
  if (!previousRecipe) {
    document.title = `${loadedRecipe.title} · delvegen`;
    getElement("title").textContent = loadedRecipe.title;
    getElement("seed").value = loadedRecipe.seed ?? "";
    selectedLayer = loadedRecipe.layer ?? undefined;
    setOptions("coloring", loadedRecipe.colorings, "layer");
    const createCheckbox = (/** @type {string} */ name) =>
      createElement("label", {}, createElement("input", { type: "checkbox", name }), name);
    getElement("overlays").replaceChildren(...loadedRecipe.overlays.map(createCheckbox));
    for (const id of ["seed", "previous", "next", "reset"]) getElement(id).disabled = loadedRecipe.stored;
    getElement("stages").hidden = loadedRecipe.stored;
    camera.maxCells = loadedRecipe.most_cells;
  }
  if (previousRecipe?.theme !== loadedRecipe.theme) setOptions("theme", loadedRecipe.themes, loadedRecipe.theme);
  Object.assign(getElement("stage"), { max: loadedRecipe.steps.length, value: stage ?? loadedRecipe.steps.length });
  showStage();
  showPanels();
  isRecipeInvalid = false;
  loadedSettingsJson = "";
  await refreshPicture();
}

async function pollVersion() {
  let lastVersion;
  while (true) {
    const version = await postJson("version")
      .then((response) => response.json())
      .catch(showError);
    if (version !== lastVersion && version !== undefined) await loadRecipe().catch(showError);
    lastVersion = version;
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

/** @param {bigint} step */
function incrementSeed(step) {
  const text = getElement("seed").value.trim();
  getElement("seed").value = String(BigInt.asUintN(64, (/^\d+$/.test(text) ? BigInt(text) : 0n) + step));
  refreshPicture();
}

/** @type {(id: string, event: string, listener: () => void) => void} */
const addListener = (id, event, listener) => getElement(id).addEventListener(event, listener);
for (const id of ["coloring", "theme", "overlays"]) addListener(id, "change", refreshPicture);
addListener("seed", "input", refreshPicture);
addListener("previous", "click", () => incrementSeed(-1n));
addListener("next", "click", () => incrementSeed(1n));
addListener("layer", "change", () => {
  selectedLayer = getElement("layer").value;
  refreshPicture();
});
addListener("stage", "input", () => {
  selectedLayer = undefined;
  showStage();
  refreshPicture();
});
addListener("home", "click", () => {
  resetCamera();
  handleCameraMove();
});
addListener("reset", "click", () => {
  overrides.clear();
  showPanels();
  refreshPicture();
});
addListener("copy", "click", async () => {
  try {
    await navigator.clipboard.writeText((await (await postJson("world", getSettings())).json()).toml);
    getElement("copy").textContent = "Copied";
    setTimeout(() => Object.assign(getElement("copy"), { textContent: "Copy recipe" }), 1500);
  } catch (error) {
    showError(error);
    getElement("source").toggleAttribute("open", true);
  }
});

canvas.addEventListener("pointerdown", (event) => {
  pointer = [event.offsetX, event.offsetY];
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  const previous = pointer;
  const current = [event.offsetX, event.offsetY];
  pointer = current;
  if (!previous || !canvas.hasPointerCapture(event.pointerId)) return refreshInspector();
  camera.panBy(current.map((coordinate, axis) => coordinate - previous[axis]));
  return handleCameraMove();
});
canvas.addEventListener("pointerleave", () => {
  pointer = undefined;
  refreshInspector();
});
let wheelDelta = 0;
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  // A touchpad sends many small deltas, so they are accumulated until they reach 40 pixels.
  wheelDelta -= event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40);
  if (Math.abs(wheelDelta) < 40) return;
  camera.zoomBy(Math.sign(wheelDelta), [event.offsetX, event.offsetY]);
  wheelDelta = 0;
  handleCameraMove();
});
canvas.addEventListener("keydown", (event) => {
  const pan = { ArrowLeft: [96, 0], ArrowRight: [-96, 0], ArrowUp: [0, 96], ArrowDown: [0, -96] }[event.key];
  const zoom = { "+": 1, "=": 1, "-": -1 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(pan || zoom)) return;
  if (pan) camera.panBy(pan);
  if (zoom) camera.zoomBy(zoom, [canvas.width / 2, canvas.height / 2]);
  handleCameraMove();
});
function resizeCanvas() {
  Object.assign(canvas, { width: Math.max(1, canvas.clientWidth), height: Math.max(1, canvas.clientHeight) });
  handleCameraMove();
}
window.addEventListener("resize", resizeCanvas);
resizeCanvas();
pollVersion();
