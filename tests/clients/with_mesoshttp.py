"""One task through mesoshttp. The arguments are the master's host and port."""

import sys

from mesoshttp.client import MesosClient
from one_task import task_for

host, port = sys.argv[1:]
client = MesosClient(mesos_urls=[f"http://{host}:{port}"], frameworkName="mesoshttp")
# Without one, hanging up would remove the framework just as a teardown does.
client.set_failover_timeout(600)
launched = []
states = []


def on_offers(offers):
    for offer in offers:
        if launched:
            offer.decline()
        else:
            launched.append(task_for(offer.get_offer()))
            offer.accept(launched)


def on_update(update):
    states.append(update["status"]["state"])
    if states[-1] != "TASK_RUNNING":
        # The client acts on this when it next reads a line.
        client.tearDown()


client.on(MesosClient.OFFERS, on_offers)
client.on(MesosClient.UPDATE, on_update)
client.register()
print(*states)
