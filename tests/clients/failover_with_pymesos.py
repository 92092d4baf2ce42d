"""pymesos finds its task again after a failover. The arguments are the master's host and port."""

import http.client
import sys

from long_task import LongTask

host, port = sys.argv[1:]
scheduler = LongTask(host, port)
scheduler.start()
framework_id = scheduler.driver.framework_id

connection = http.client.HTTPConnection(host, int(port), timeout=10)
connection.request("POST", "/simulate/failover")
assert connection.getresponse().status == 200

# The driver subscribes again by itself.
scheduler.await_subscription()
assert scheduler.driver.framework_id == framework_id
scheduler.driver.reconcileTasks([])
status = scheduler.next_status()
found = [status[key] for key in ("task_id", "state", "reason")]
assert found == [scheduler.task["task_id"], "TASK_RUNNING", "REASON_RECONCILIATION"], status

scheduler.driver.killTask(scheduler.task["task_id"])
assert scheduler.next_status()["state"] == "TASK_KILLED"
scheduler.driver.stop()
