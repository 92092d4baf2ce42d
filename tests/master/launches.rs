//! Launches that Mesos refuses, beside ones like them that it takes.

use serde_json::{Value, json};

use super::harness::TestMaster;
use super::http::JSON;
use super::messages::{bag, executor, group, id, launch, task, verdict, with};

/// Launches each case as a task of its own. An empty cause means that it must run.
fn assert_outcomes(
    reason: &str,
    cases: &[(Value, &str)],
    operation: impl Fn(&Value, Value, &Value) -> Value,
) {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"id": id("f")}));
    let offer = scheduler.offer();
    let operations = cases.iter().enumerate().map(|(number, (case, _))| {
        operation(
            &scheduler.id,
            task(&number.to_string(), &offer, "cpus:0.1;mem:8"),
            case,
        )
    });
    scheduler.accept(&offer, &Vec::from_iter(operations));
    for (number, (case, cause)) in cases.iter().enumerate() {
        let status = scheduler.status(
            case["task_id"]["value"]
                .as_str()
                .unwrap_or(&number.to_string()),
        );
        if cause.is_empty() {
            assert_eq!(status["state"], "TASK_RUNNING", "{case}: {status}");
        } else {
            assert_eq!(verdict(&status), ("TASK_ERROR", reason), "{case}");
            assert!(
                status["message"].as_str().unwrap().contains(cause),
                "{case}: {status}"
            );
        }
    }
}

#[test]
fn a_task_is_refused_for_what_mesos_refuses_it_for() {
    let negative = json!({"nanoseconds": -1});
    let custom = |more| json!({"command": null, "executor": with(executor(), more)});
    let variable = |it: Value| json!({"command": {"environment": {"variables": [with(it, json!({"name": "V"}))]}}});
    let mesos = |more| json!({"container": with(json!({"type": "MESOS"}), more)});
    let volume =
        |it| mesos(json!({"volumes": [with(it, json!({"container_path": "v", "mode": "RW"}))]}));
    let docker = |it: Value| json!({"container": {"type": "DOCKER", "docker": it}});
    let http = |it: Value| json!({"health_check": {"type": "HTTP", "http": with(it, json!({"port": 80}))}});
    let cases = [
        (json!({"task_id": id("..")}), "`..`"),
        (json!({"task_id": id(".")}), "`.`"),
        (json!({"task_id": id("...")}), ""),
        (json!({"task_id": id(&"t".repeat(256))}), "255"),
        (json!({"name": "n".repeat(1025)}), "1024"),
        (
            json!({"kill_policy": {"grace_period": negative}}),
            "grace_period",
        ),
        (
            json!({"kill_policy": {"grace_period": {"nanoseconds": 0}}}),
            "",
        ),
        (
            json!({"max_completion_time": negative}),
            "max_completion_time",
        ),
        (custom(json!({"command": null})), "needs a command"),
        (
            custom(json!({"type": "DEFAULT", "command": null})),
            "CUSTOM",
        ),
        (
            custom(json!({"framework_id": id("other")})),
            "another framework",
        ),
        (custom(json!({"executor_id": id("..")})), "an executor"),
        (
            custom(json!({"shutdown_grace_period": negative})),
            "shutdown_grace_period",
        ),
        (
            custom(mesos(json!({"linux_info": {"share_cgroups": true}}))),
            "share_cgroups",
        ),
        (custom(docker(Value::Null)), "`docker`"),
        (
            custom(json!({"type": "CUSTOM", "framework_id": id("f")})),
            "",
        ),
        (variable(json!({})), "needs a value"),
        (
            variable(json!({"type": "SECRET", "value": "x"})),
            "a secret",
        ),
        (
            variable(json!({"type": "SECRET", "secret": {"type": "VALUE"}})),
            "its secret",
        ),
        (variable(json!({"value": ""})), ""),
        (docker(Value::Null), "`docker`"),
        (
            docker(json!({"image": "i", "parameters": [{"key": "name", "value": "n"}]})),
            "`name`",
        ),
        (docker(json!({"image": "i"})), ""),
        (volume(json!({})), "exactly one"),
        (volume(json!({"source": {"type": "HOST_PATH"}})), "source"),
        (volume(json!({"host_path": "/v"})), ""),
        (
            mesos(json!({"linux_info": {"share_cgroups": false}})),
            "share_cgroups",
        ),
        (json!({"health_check": {}}), "needs a type"),
        (json!({"health_check": {"type": "TCP"}}), "needs a type"),
        (
            json!({"health_check": {"type": "COMMAND", "command": {}}}),
            "needs a value",
        ),
        (
            json!({"health_check": {"command": {"value": "true"}, "delay_seconds": -1}}),
            "negative",
        ),
        (json!({"health_check": {"command": {"value": "true"}}}), ""),
        (http(json!({"scheme": "ftp"})), "scheme"),
        (http(json!({"path": "health"})), "path"),
        (http(json!({"path": "/health"})), ""),
        (
            json!({"check": {"command": {"command": {"value": "true"}}}}),
            "needs a type",
        ),
        (json!({"check": {"type": "TCP", "tcp": {"port": 80}}}), ""),
        (
            json!({"limits": {"disk": {"value": 1}}}),
            "only for cpus and mem",
        ),
        (json!({"limits": {"mem": {"value": 4}}}), "limit of mem"),
        (
            json!({"resources": bag("mem:8"), "limits": {"cpus": {"value": 1}}}),
            "limit of cpus",
        ),
        (
            json!({"limits": {"cpus": {"value": "Infinity"}, "mem": {"value": 8}}}),
            "",
        ),
    ];
    assert_outcomes("REASON_TASK_INVALID", &cases, |_, task, case| {
        launch([with(task, case.clone())])
    });
}

#[test]
fn a_group_is_refused_for_what_mesos_refuses_it_for() {
    let docker = json!({"container": {"type": "DOCKER", "docker": {"image": "i"}}});
    let limits = json!({"cpus": {"value": 1}});
    let own_cgroups = json!({"type": "MESOS", "linux_info": {"share_cgroups": false}});
    let networked = json!({
        "container": {"type": "MESOS", "network_infos": [{}]},
        "health_check": {"type": "TCP", "tcp": {"port": 80}},
    });
    let image = json!({"container": {"type": "MESOS", "mesos": {"image": {"type": "DOCKER"}}}});
    let cases = [
        (json!({"executor": {"framework_id": null}}), "framework_id"),
        (json!({"executor": {"type": null}}), "needs a type"),
        (
            json!({"executor": {"command": {"value": "run"}}}),
            "cannot have a command",
        ),
        (json!({"executor": {"type": "CUSTOM"}}), "needs a command"),
        (json!({"executor": image}), "image"),
        (json!({"executor": docker}), "DOCKER"),
        (json!({"task": docker}), "DOCKER"),
        (json!({"task": {"executor": executor()}}), "differs"),
        (json!({"task": networked}), "own network"),
        (json!({"task": {"limits": limits}}), "share_cgroups"),
        (
            json!({"task": {"limits": limits, "container": own_cgroups}}),
            "",
        ),
    ];
    assert_outcomes(
        "REASON_TASK_GROUP_INVALID",
        &cases,
        |framework, task, case| {
            let changes = |key| case.get(key).cloned().unwrap_or(json!({}));
            let mut operation = group(framework, [with(task, changes("task"))]);
            let executor = &mut operation["launch_group"]["executor"];
            *executor = with(executor.take(), changes("executor"));
            operation
        },
    );
}

#[test]
fn a_field_that_is_missing_or_of_the_wrong_type_makes_the_call_malformed() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    for (key, wrong) in [
        ("command", json!("sleep 1")),
        ("container", json!({})),
        ("resources", json!("cpus:1")),
        (
            "container",
            json!({"type": "MESOS", "volumes": [{"container_path": "v", "host_path": "/v"}]}),
        ),
        (
            "container",
            json!({"type": "DOCKER", "docker": {"image": "i", "parameters": [{"key": "k"}]}}),
        ),
    ] {
        let operation = launch([with(task("t", &offer, "cpus:1"), json!({key: wrong}))]);
        let reply = scheduler.post(
            "ACCEPT",
            json!({"offer_ids": [offer["id"]], "operations": [operation]}),
            &[JSON],
        );
        assert_eq!(
            (reply.status, reply.body.contains(key)),
            (400, true),
            "{}",
            reply.body
        );
    }
    assert_eq!(master.agent("a0").offers().len(), 1);
}
