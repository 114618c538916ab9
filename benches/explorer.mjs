// Measures the latency from a slider input event to the first frame after the redraw, for `cave-world` at 1920x1080.
// Usage: npm ci --prefix tests/browser && DELVEGEN=target/release/delvegen node benches/explorer.mjs

import { launchBrowser, openPage, startServer } from "../tests/browser/browser.js";

const [browser, server] = await Promise.all([launchBrowser(), startServer("cave-world", "--seed", "1")]);
const { page } = await openPage(browser, server.url, { width: 1920 + 330, height: 1080 });
await page.locator("#status").getByText("--scale 4 ").waitFor();
for (const scale of [4, 3, 2, 1]) {
  await page.locator("#status").getByText(`--scale ${scale} `).waitFor();
  const durations = await page.evaluate(async () => {
    const [slider, canvas, durations] = [document.getElementById("fill.wall"), document.querySelector("canvas"), []];
    for (let iteration = 0; iteration < 40; iteration++) {
      const start = performance.now();
      slider.value = 0.42 + iteration * 0.003;
      slider.dispatchEvent(new Event("input"));
      await new Promise((resolve) => canvas.addEventListener("drawn", resolve, { once: true }));
      await new Promise(requestAnimationFrame);
      durations.push(performance.now() - start);
    }
    return durations.sort((a, b) => a - b);
  });
  console.log(`${scale} pixels per cell: median ${durations[20].toFixed(0)} ms, max ${durations[39].toFixed(0)} ms`);
  await page.press("canvas", "-");
}
await browser.close();
server.stop();
