//! Dumps of a Mesos master.

use super::*;

fn usage(agent: &Agent) -> Vec<String> {
    let usage = agent.usage().iter();
    usage
        .map(|held| {
            format!(
                "{} {} {}",
                held.framework,
                held.role,
                held.resources().to_text().unwrap()
            )
        })
        .collect()
}

#[test]
fn tasks_take_the_reservations_that_their_role_may_use() {
    let read = Columns::default()
        .read_cluster(&fixture("mesos-state.json"))
        .unwrap();
    let [busy, idle] = read.agents() else {
        panic!("{read:?}")
    };
    let firm = bag(
        "cpus:6;mem:15360;disk:1000;gpus:1;ports:[1000-1999];cpus(web):2;mem(web):1024;ports(web):[80-80]",
    );
    assert_eq!(busy.total(), &(&firm + &bag("cpus:2").as_revocable()));
    assert_eq!(
        busy.attributes(),
        &"rack:r1;generation:2;gpu_model:T4".parse().unwrap()
    );
    let shop = "F0 web/shop cpus:1;ports:[1000-1000];cpus(web):2;mem(web):1024;ports(web):[80-80]";
    assert_eq!(
        usage(busy),
        [
            shop,
            "F0 batch cpus:0.5;mem:512",
            "F0 batch cpus:0.1;mem:32"
        ]
    );
    assert!(busy.is_active() && !idle.is_active() && idle.usage().is_empty());
    let frameworks = read
        .frameworks()
        .iter()
        .map(|framework| format!("{} {:?}", framework.name(), framework.roles()));
    assert_eq!(
        frameworks.collect::<Vec<_>>(),
        [r#"front ["batch", "web/shop"]"#, r#"idle ["*"]"#]
    );
    assert_noted(&read, "hold nothing in this state", "TASK_FINISHED");
    assert_noted(&read, "Read as free", "offers (1)");
}

#[test]
fn usage_that_does_not_fit_is_noted() {
    let task =
        |agent| json!({"slave_id": agent, "state": "TASK_RUNNING", "resources": {"cpus": 3}});
    let read = cluster(json!({
        "slaves": [{"id": "S0", "resources": {"cpus": 4}, "reserved_resources": {"other": {"cpus": 2}}}],
        "frameworks": [{"id": "F0", "tasks": [task("S0"), task("S9")]}],
    }));
    assert_eq!(usage(&read.agents()[0]), ["F0 * cpus:2"]);
    assert_noted(&read, "no room", "cpus:1");
    assert_noted(&read, "does not list its agent", "S9");
}

#[test]
fn a_summary_without_tasks_still_has_its_usage() {
    let agent = |id, tenants: &[&str]| {
        json!({
            "id": id, "framework_ids": tenants, "resources": {"cpus": 4},
            "reserved_resources": {"db": {"cpus": 1}}, "used_resources": {"cpus": 3.5},
        })
    };
    let read = cluster(json!({
        "slaves": [agent("S0", &["F0", "F1"]), agent("S1", &["F1"])],
        "frameworks": [
            {"id": "F0", "slave_ids": ["S0"], "used_resources": {"cpus": 1}},
            {"id": "F1", "slave_ids": ["S0", "S1"], "used_resources": {"cpus": 6}},
        ],
    }));
    assert_eq!(
        usage(&read.agents()[0]),
        ["F0 db cpus(db):1", "unattributed * cpus:2.5"]
    );
    assert_eq!(
        usage(&read.agents()[1]),
        ["F1 * cpus:3", "F1 db cpus(db):0.5"]
    );
    assert_eq!(read.frameworks().len(), 3);
}

#[test]
fn every_form_of_the_operator_api_is_read() {
    let reply: Value =
        serde_json::from_str(include_str!("../fixtures/mesos-get-state.json")).unwrap();
    let read = cluster(&reply);
    let [first, second] = read.agents()[0].usage() else {
        panic!("{read:?}")
    };
    assert_eq!(
        (&first.framework, &first.role),
        (&second.framework, &second.role)
    );
    assert_eq!(first.resources(), second.resources());
    assert!(first.is_task == second.is_task && first.resources().has_shared());
    assert!(read.agents()[0].total().contains(first.resources()));

    let event =
        json!({"type": "SUBSCRIBED", "subscribed": {"get_state": reply["get_state"]}}).to_string();
    let stream = cluster(format!(
        "{}\n{event}20\n{{\"type\":\"HEARTBEAT\"}}",
        event.len()
    ));
    assert_eq!(stream.agents(), read.agents());
    assert_noted(&stream, "first event", "later events");
    let agents_only = cluster(json!({"get_agents": reply["get_state"]["get_agents"]}));
    assert_eq!(agents_only.agents()[0].total(), read.agents()[0].total());
}

#[test]
fn broken_dumps_are_refused() {
    let agent = json!({"id": "S0", "resources": {"cpus": 1}});
    assert_refused(json!({"slaves": [agent, agent]}), &["agent 2", "same id"]);
    assert_refused(
        json!({"slaves": [{"id": "S0"}]}),
        &["agent 1", "no \"resources\""],
    );
    assert_refused(
        json!({"slaves": [{"resources": {"cpus": -1}}]}),
        &["\"cpus\"", "negative", "line 1"],
    );
    let overbooked = json!({"resources": {}, "reserved_resources": {"a": {"cpus": 1}}});
    assert_refused(json!({"slaves": [overbooked]}), &["more is reserved"]);
    assert_refused(json!({"frameworks": []}), &["lists no agents"]);
    assert_refused("{\"slaves\": [", &["cut short"]);
    assert_refused("{\"slaves\": []} {\"slaves\": []}", &["trailing"]);
}

#[test]
fn ids_names_and_domains_are_kept() {
    let domain = json!({"fault_domain": {"region": {"name": "r"}, "zone": {"name": "z"}}});
    let flat = json!({
        "slaves": [{"id": "S0", "resources": {"cpus": 4}, "domain": domain}],
        "frameworks": [{"id": "F0", "name": "shop", "tasks": [{
            "id": "web.1", "name": "web", "executor_id": "e", "slave_id": "S0",
            "state": "TASK_RUNNING", "resources": {"cpus": 1},
        }]}],
    });
    let id = |value| json!({"value": value});
    let listed = json!({"get_state": {
        "get_agents": {"agents": [{"agent_info": {"id": id("S0"), "resources": "cpus:4", "domain": domain}}]},
        "get_frameworks": {"frameworks": [{"framework_info": {"id": id("F0"), "name": "shop"}}]},
        "get_tasks": {"tasks": [{
            "task_id": id("web.1"), "name": "web", "executor_id": id("e"), "agent_id": id("S0"),
            "framework_id": id("F0"), "state": "TASK_RUNNING", "resources": "cpus:1",
        }]},
    }});
    for read in [cluster(flat), cluster(listed)] {
        let task = &read.agents()[0].usage()[0];
        assert_eq!(task.id, "web.1");
        assert_eq!(read.frameworks()[0].name(), "shop");
        assert_eq!(read.agents()[0].domain(), Some(&Domain::new("r", "z")));
        assert_eq!(
            read.repeated_to(2).unwrap().agents()[1].usage()[0].id,
            "web.1-2"
        );
    }
}

#[test]
fn awkward_attributes_are_read() {
    let flat = r#"{"slaves": [{"resources": {}, "attributes": {"a": "x", "a": "y", "b": 1.2e17, "c": -1}}]}"#;
    let text = |value| json!({"name": "a", "type": "TEXT", "text": {"value": value}});
    let number =
        |name, value: Value| json!({"name": name, "type": "SCALAR", "scalar": {"value": value}});
    let attributes = [
        text("x"),
        text("y"),
        number("b", json!(1.2e17)),
        number("c", json!(-1)),
    ];
    let listed = json!({"get_agents": {"agents": [{"agent_info": {"attributes": attributes}}]}});
    for read in [cluster(flat), cluster(listed)] {
        let first = |name| {
            read.agents()[0]
                .attributes()
                .first(name)
                .unwrap()
                .to_string()
        };
        assert_eq!(
            (&*first("a"), first("b").parse(), &*first("c")),
            ("x", Ok(1.2e17), "-1")
        );
    }
}
