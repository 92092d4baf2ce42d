"""A pymesos scheduler that launches one task, and queues what it hears for a script to check."""

import queue

from one_task import task_for
from pymesos import MesosSchedulerDriver, Scheduler

PATIENCE_SECONDS = 60


class LongTask(Scheduler):
    def __init__(self, host, port):
        self.task = None
        self.subscriptions = queue.Queue()
        self.statuses = queue.Queue()
        info = {"user": "ci", "name": "long-task"}
        self.driver = MesosSchedulerDriver(
            self, info, f"{host}:{port}", implicit_acknowledgements=False
        )

    def start(self):
        """Returns once the task is running."""
        self.driver.start()
        self.await_subscription()
        assert self.next_status()["state"] == "TASK_RUNNING"

    def await_subscription(self):
        self.subscriptions.get(timeout=PATIENCE_SECONDS)

    def next_status(self):
        return self.statuses.get(timeout=PATIENCE_SECONDS)

    def registered(self, driver, framework_id, master):
        self.subscriptions.put(master)

    def reregistered(self, driver, master):
        self.subscriptions.put(master)

    def resourceOffers(self, driver, offers):
        if self.task is None:
            self.task = task_for(offers[0])
            driver.launchTasks(offers[0]["id"], [self.task])

    def statusUpdate(self, driver, status):
        # Before the script goes on: pymesos aborts if a failover makes this call fail.
        driver.acknowledgeStatusUpdate(status)
        self.statuses.put(status)
