import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { COMMAND, launchBrowser, openPage, startServer } from "./browser.js";

const browser = await launchBrowser();
const directory = mkdtempSync(join(tmpdir(), "explorer-"));
const runCommand = (...args) => execFileSync(COMMAND, args, { encoding: "utf8", cwd: directory });
after(async () => {
  await browser.close();
  rmSync(directory, { recursive: true });
});

async function openExplorer(context, ...args) {
  const server = await startServer(...args);
  const { page, pageErrors } = await openPage(browser, server.url, { width: 1130, height: 600 });
  context.after(async () => {
    await page.close();
    server.stop();
    assert.deepEqual(pageErrors, []);
  });
  return page;
}

/** Retries `assertion` every 100 ms until it passes, up to 200 times, because the page renders asynchronously. */
async function waitUntil(assertion) {
  for (let remainingAttempts = 200; ; remainingAttempts--) {
    try {
      return await assertion();
    } catch (error) {
      if (remainingAttempts === 0) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

const getDisplayedWindow = (page) =>
  waitUntil(async () => (await page.textContent("#status")).match(/--window (\S+)/)[1]);

/**
 * Waits until the canvas matches the output of `generate` with `args`. The map must fill the canvas at 4 pixels per
 * cell.
 */
function assertCanvasMatchesFloor(page, ...args) {
  return waitUntil(async () => {
    const expectedRows = runCommand("generate", ...args, "--window", await getDisplayedWindow(page)).split("\n");
    const actualRows = await page.evaluate(() => {
      const { data, width } = document.querySelector("canvas").getContext("2d").getImageData(0, 0, 800, 600);
      const readRow = (y) =>
        Array.from({ length: 200 }, (_, x) => (data[(y * 4 * width + x * 4) * 4] > 128 ? "." : "#"));
      return Array.from({ length: 150 }, (_, y) => readRow(y).join(""));
    });
    assert.ok(actualRows.every((row, y) => expectedRows[y].startsWith(row)));
  });
}

test("the explorer pans, zooms and inspects cells at x = 2^60 in an endless world", async (context) => {
  const originX = 2n ** 60n;
  const page = await openExplorer(context, "cave-world", "--seed", "5", "--window", `${originX},-75,200x150`);
  await assertCanvasMatchesFloor(page, "cave-world", "--seed", "5");
  await page.mouse.move(900, 300);
  await page.mouse.down();
  await page.mouse.move(500, 420, { steps: 5 });
  await page.mouse.up();
  await waitUntil(async () => assert.equal(await getDisplayedWindow(page), `${originX + 100n},-105,201x151`));
  await assertCanvasMatchesFloor(page, "cave-world", "--seed", "5");
  await waitUntil(async () => assert.match(await page.textContent("#cell"), new RegExp(`${originX + 142n}, 0floor`)));
  await page.mouse.wheel(0, 100);
  await waitUntil(async () => assert.match(await page.textContent("#status"), /--scale 3 /));
  assert.match(await page.textContent("#cell"), new RegExp(`${originX + 142n}, 0floor`));
});

test("slider and seed changes update the world, and the copied recipe reproduces it", async (context) => {
  const page = await openExplorer(context, "cave-world", "--seed", "5");
  await page.fill('[id="fill.wall"]', "0.42");
  await assertCanvasMatchesFloor(page, "cave-world", "--seed", "5", "--set", "fill.wall=0.42");
  await page.click("#next");
  await page.click("#copy");
  await page.getByText("Copied").waitFor();
  writeFileSync(join(directory, "copied.toml"), await page.evaluate(() => navigator.clipboard.readText()));
  await assertCanvasMatchesFloor(page, "copied.toml", "--seed", "6");
  await assertCanvasMatchesFloor(page, "cave-world", "--seed", "6", "--set", "fill.wall=0.42");
  await page.fill("#stage", "0");
  writeFileSync(join(directory, "first.toml"), 'step = [{ op = "fill", wall = 0.42 }]');
  await assertCanvasMatchesFloor(page, "first.toml", "--seed", "6");
});

test("an invalid recipe displays its error until a valid recipe is saved", async (context) => {
  const path = join(directory, "mine.toml");
  const writeRecipe = (automatonParameter) =>
    writeFileSync(path, `[[step]]\nop = "fill"\n[[step]]\nop = "automaton"\n${automatonParameter}\n`);
  writeRecipe("iterations =");
  const page = await openExplorer(context, path, "--seed", "1");
  await page.locator("#error").getByText("mine.toml:5").waitFor();
  writeRecipe("iterations = 2");
  await assertCanvasMatchesFloor(page, path, "--seed", "1");
  await page.fill('[id="fill.wall"]', "0.5");
  writeRecipe('"<b>rounds</b>" = 2');
  await page.locator("#error").getByText("unknown parameter `<b>rounds</b>`").waitFor();
  assert.equal(await page.getAttribute(".faulty", "data-id"), "automaton");
  writeRecipe("iterations = 12");
  await assertCanvasMatchesFloor(page, path, "--seed", "1", "--set", "fill.wall=0.5");
  assert.ok(await page.isHidden("#error"));
});

test("a save file is served with its edits applied", async (context) => {
  const { url, stop } = await startServer(join(import.meta.dirname, "../fixtures/mine.dls"));
  context.after(stop);
  const fetchFloorValue = async (cell) => {
    const requestOptions = {
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ settings: {}, cell }),
    };
    return new Map(await (await fetch(`${url}cell`, { method: "POST", ...requestOptions })).json()).get("floor");
  };
  // In the save, (30, 2) was edited to floor, (3, 5) was edited to wall, and (5, 5) is unedited floor.
  assert.deepEqual(await Promise.all(["30,2,1x1", "3,5,1x1", "5,5,1x1"].map(fetchFloorValue)), [
    "true",
    "false",
    "true",
  ]);
});

test("each layer, overlay and theme of a baked dungeon renders a distinct image", async (context) => {
  runCommand("bake", "dungeon-keys", "--seed", "1", "-o", "level.dlv");
  const page = await openExplorer(context, join(directory, "level.dlv"));
  await getDisplayedWindow(page);
  const renderedImages = new Set();
  const waitForNewImage = () =>
    waitUntil(async () => {
      const dataUrl = await page.evaluate(() => document.querySelector("canvas").toDataURL());
      assert.ok(!renderedImages.has(dataUrl));
      renderedImages.add(dataUrl);
    });
  await waitForNewImage();
  for (const [id, value] of [
    ["layer", "floor"],
    ["theme", "forest"],
    ["coloring", "room"],
    ["coloring", "tiles"],
  ]) {
    await page.selectOption(`#${id}`, value);
    await waitForNewImage();
  }
  // A dungeon has no sites, roads or rivers, so their overlays change no pixel.
  const selector = '#overlays input:not([name="sites"], [name="roads"], [name="rivers"])';
  for (const overlay of await page.locator(selector).all()) {
    await overlay.check();
    await waitForNewImage();
  }
  assert.equal(renderedImages.size, 14);
});

test("the server rejects cross-origin requests, oversized requests and file paths in settings", async (context) => {
  writeFileSync(join(directory, "map.txt"), "..\n..\n");
  writeFileSync(join(directory, "other.txt"), "#.\n..\n");
  writeFileSync(join(directory, "theme.toml"), 'theme = "snow"');
  writeFileSync(join(directory, "loads.toml"), 'step = [{ op = "load", path = "map.txt" }]');
  const { url, stop } = await startServer(join(directory, "loads.toml"));
  context.after(stop);
  const postRequest = (path, body, headers = {}) =>
    new Promise((resolve) => {
      const options = { method: "POST", agent: false, headers: { "Content-Type": "application/json", ...headers } };
      request(url + path, options, (response) => resolve(response.resume().statusCode)).end(JSON.stringify(body));
    });
  const requestPicture = (window, zoom) => postRequest("picture", { settings: {}, window, zoom });
  assert.equal(await requestPicture("0,0,2x2", { enlarge: 8 }), 200);
  assert.equal(await requestPicture("0,0,5000x5000", { enlarge: 1 }), 422);
  assert.equal(await requestPicture("0,0,500000x500000", { fit: 100 }), 422);
  assert.equal(await requestPicture("0,0,2x2", { shrink: 0 }), 422);
  assert.equal(await postRequest("world", {}), 200);
  assert.equal(await postRequest("world", {}, { Host: `localhost.invalid:${new URL(url).port}` }), 403);
  assert.equal(await postRequest("world", {}, { "Content-Type": "text/plain" }), 415);
  assert.equal(await postRequest("world", { seed: "x".repeat(70_000) }), 413);
  assert.equal(await postRequest("map.txt", {}), 404);
  for (const set of ["load.path=other.txt", 'fallback.maps=["other.txt"]', "tileset.image=other.png"]) {
    assert.equal(await postRequest("world", { set: [set] }), 422, set);
  }
  assert.equal(await postRequest("world", { theme: join(directory, "theme.toml") }), 422);
});
