"""Fails unless the master saw one framework finish one task and tear down."""

import http.client
import json
import sys

name, host, port = sys.argv[1:]


def get(path):
    connection = http.client.HTTPConnection(host, int(port), timeout=10)
    connection.request("GET", path)
    return json.load(connection.getresponse())


state, metrics = get("/state"), get("/metrics/snapshot")
completed = state["completed_frameworks"]
found = {
    "frameworks": [each["name"] for each in state["frameworks"]],
    "torn down": [each["name"] for each in completed if each["failover_timeout"] > 60],
    "finished": metrics["master/tasks_finished"],
    "held": metrics["allocator/mesos/resources/cpus/offered_or_allocated"],
}
expected = {"frameworks": [], "torn down": [name], "finished": 1, "held": 0}
if found != expected:
    sys.exit(f"expected {expected}, found {found}")
