// One task through mesos-framework. The arguments are the master's host and port.
"use strict";

const { Scheduler, Mesos } = require("mesos-framework");

const [masterUrl, port] = process.argv.slice(2);
const commandInfo = new (Mesos.getMesos().CommandInfo)(null, null, true, "true");
const resources = { cpus: 1, mem: 32, disk: 0, ports: 1 };
const scheduler = new Scheduler({
  masterUrl,
  port,
  frameworkName: "mesos-framework",
  logging: { path: "logs", level: "error" },
  tasks: { one: { instances: 1, priority: 1, commandInfo, resources } },
});
const states = [];
let acknowledged = 0;
let isTearingDown = false;

scheduler.on("ready", () => scheduler.subscribe());
scheduler.on("update", ({ status }) => states.push(status.state));
scheduler.on("sent_acknowledge", () => {
  if (states[acknowledged++] !== "TASK_RUNNING") {
    isTearingDown = true;
    scheduler.teardown();
  }
});
scheduler.on("sent_teardown", () => {
  console.log(states.join(" "));
  process.exit(0);
});
// The client makes its calls side by side, so the teardown can overtake a decline, which Mesos then
// refuses too. It can also end the stream before it is answered. The client calls both an error.
const AFTER_TEARDOWN = /has been removed|is disconnected|^Long-running connection was closed!$/;
scheduler.on("error", (error) => {
  if (!isTearingDown || !AFTER_TEARDOWN.test(error.message ?? error)) {
    console.error(error);
    process.exit(1);
  }
});
