"""The task that the Python clients launch."""


def task_for(offer):
    return {
        "name": "tâche",
        "task_id": {"value": "tâche-1"},
        "agent_id": offer["agent_id"],
        "command": {"value": "true"},
        "resources": [
            {"name": name, "type": "SCALAR", "scalar": {"value": amount}}
            for name, amount in [("cpus", 1), ("mem", 32)]
        ],
    }
