// Sets a scene on the master, and reads its page in headless Chromium. The arguments are the
// master's host and port. If PICTURE names a file, a picture of the page is saved there.
"use strict";

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const [host, port] = process.argv.slice(2);
const base = `http://${host}:${port}`;
const httpCredentials = { username: "ci", password: "loopback" };
const authorization = `Basic ${btoa(Object.values(httpCredentials).join(":"))}`;
const MARKUP = '<img src=/x onerror="document.title=1">&amp;';

function post(path, type, payload, fields = {}, headers = {}) {
  return fetch(base + path, {
    method: "POST",
    headers: { "content-type": "application/json", authorization, ...headers },
    body: JSON.stringify({ type, [type.toLowerCase()]: payload, ...fields }),
  });
}

const get = async (path) => (await fetch(base + path, { headers: { authorization } })).json();
const amounts = (cpus, mem) =>
  Object.entries({ cpus, mem }).map(([name, value]) => ({ name, type: "SCALAR", scalar: { value } }));

// Returns a function that makes the framework's calls. Its events are read and dropped.
async function subscribe(name, role, suppressed_roles = []) {
  const framework_id = { value: `${role}-1` };
  const framework_info = { id: framework_id, user: "ci", name, role };
  const path = "/api/v1/scheduler";
  const stream = await post(path, "SUBSCRIBE", { framework_info, suppressed_roles }, { framework_id });
  stream.body.pipeTo(new WritableStream()).catch(() => {});
  const headers = { "mesos-stream-id": stream.headers.get("mesos-stream-id") };
  return async (type, payload) =>
    assert.equal((await post(path, type, payload, { framework_id }, headers)).status, 202);
}

async function offersOf(role, count) {
  for (;;) {
    const [{ offers }] = (await get(`/frameworks?framework_id=${role}-1`)).frameworks;
    if (offers.length >= count) return offers;
    await sleep(100);
  }
}

function launch(call, offer, id, resources) {
  const task = { name: id, task_id: { value: id }, agent_id: { value: offer.slave_id }, command: {}, resources };
  const operations = [{ type: "LAUNCH", launch: { task_infos: [task] } }];
  return call("ACCEPT", { offer_ids: [{ value: offer.id }], operations, filters: { refuse_seconds: 3600 } });
}

// `web` runs at its limit, `batch` sits on its offers, and `ml` asks for more than any agent has.
async function setScene(agents) {
  const limits = { cpus: { value: 72 }, mem: { value: 12288 } };
  const quota_configs = [{ role: "web", guarantees: { cpus: { value: 48 } }, limits }];
  assert.equal((await post("/api/v1", "UPDATE_QUOTA", { quota_configs })).status, 200);
  const web = await subscribe("storefront", "web");
  for (const [number, offer] of (await offersOf("web", 3)).entries()) {
    await launch(web, offer, `shop-${number}`, amounts(24, 4096));
  }
  const batch = await subscribe("nightly reports", "batch");
  const [first, second] = await offersOf("batch", agents - 3);
  await launch(batch, second, "report-2", amounts(8, 1024));
  await launch(batch, first, "report/1", amounts(1, 128));
  const ml = await subscribe("training", "ml", ["ml"]);
  await ml("REQUEST", { requests: [{ resources: amounts(32, 2048) }] });
  await post("/api/v1", "DRAIN_AGENT", {});
}

async function main() {
  const agents = (await get("/metrics/snapshot"))["master/slaves_active"];
  await setScene(agents);
  const browser = await chromium.launch({
    executablePath: execSync("command -v chromium").toString().trim(),
    args: [`--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${host}`],
  });
  assert.equal((await fetch(base)).status, 401);
  const page = await browser.newPage({ httpCredentials, viewport: { width: 1100, height: 600 } });
  const fetched = new Set();
  page.on("request", (request) => fetched.add(request.url()));
  const text = (selector) => page.innerText(selector);

  const began = performance.now();
  await page.goto(base);
  console.log(`        the page of ${agents} agents loaded in ${Math.round(performance.now() - began)} ms`);
  assert.match(await text("#roles"), /web\s.*cpus:48\s+cpus:72;mem:12288/s);
  assert.match(await text("#requests tbody"), /training\s+ml\s+cpus:32.*could never fit/s);
  assert.match(await text("#offers tbody"), /^\d+ ?m?s.*\snightly reports\s+batch\s+agent-/);
  assert.match(await text("#refusals"), /DRAIN_AGENT.*ACCEPT by batch-1 \(nightly reports\)\s+report\/1\s+the id of a task/s);
  assert.ok((await page.locator("#offers tbody tr").count()) <= 100);
  if (process.env.PICTURE) await page.screenshot({ path: process.env.PICTURE, fullPage: true });

  // On a large cluster the page may have had time to explain only the first framework.
  await page.goto(`${base}/?framework=web-1`);
  assert.match(await text("#frameworks tbody tr"), /^storefront.*limit/s);

  await subscribe(MARKUP, "other", ["other"]);
  await page.setViewportSize({ width: 390, height: 800 });
  await page.reload();
  assert.ok((await text("#frameworks")).includes(MARKUP));
  assert.equal(await page.locator("img, script").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual([...fetched], [`${base}/`, `${base}/?framework=web-1`]);
  await browser.close();
}

// The frameworks' streams would keep the process alive.
main().then(() => process.exit(0));
