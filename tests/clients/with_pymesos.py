"""One task through pymesos. The arguments are the master's host and port."""

import sys
import threading

from one_task import task_for
from pymesos import MesosSchedulerDriver, Scheduler


class OneTask(Scheduler):
    def __init__(self):
        self.has_launched = False
        self.states = []
        self.ended = threading.Event()

    def resourceOffers(self, driver, offers):
        for offer in offers:
            if self.has_launched:
                driver.declineOffer(offer["id"])
            else:
                self.has_launched = True
                driver.launchTasks(offer["id"], [task_for(offer)])

    def statusUpdate(self, driver, status):
        self.states.append(status["state"])
        if status["state"] != "TASK_RUNNING":
            self.ended.set()


host, port = sys.argv[1:]
scheduler = OneTask()
driver = MesosSchedulerDriver(
    scheduler, {"user": "ci", "name": "pymesos"}, f"{host}:{port}"
)
driver.start()
scheduler.ended.wait()
driver.stop()
driver.join()
print(*scheduler.states)
