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

scheduler.on("ready", () => scheduler.subscribe());
scheduler.on("update", ({ status }) => states.push(status.state));
scheduler.on("sent_acknowledge", () => {
  if (states[acknowledged++] !== "TASK_RUNNING") {
    scheduler.teardown();
  }
});
scheduler.on("sent_teardown", () => {
  console.log(states.join(" "));
  process.exit(0);
});
// The stream may end before the teardown is answered, which the client calls an error.
scheduler.on("error", (error) => {
  if (!states.includes("TASK_FINISHED") || error.message !== "Long-running connection was closed!") {
    console.error(error);
    process.exit(1);
  }
});
