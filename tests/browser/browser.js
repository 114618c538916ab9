// Starts `delvegen view` and a headless Chromium that connects to it. DELVEGEN is the path of the executable.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

export const COMMAND = process.env.DELVEGEN;

export function launchBrowser() {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

export async function startServer(...args) {
  const server = spawn(COMMAND, ["view", ...args], { stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(server.stdout, "data");
  return { url: String(line).trim(), stop: () => server.kill() };
}

export async function openPage(browser, url, viewport) {
  const context = await browser.newContext({ viewport, permissions: ["clipboard-read", "clipboard-write"] });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || pageErrors.push(request.url()));
  await page.goto(url);
  return { page, pageErrors };
}
