//! The plain endpoints.

use crate::files::Cluster;
use apportion::AgentSpec;
use serde_json::json;

use super::harness::{TestMaster, agents, eventually, settings};
use super::messages::{bag, id, launch, reserved, task};

#[test]
fn the_version_is_one_that_clients_take_for_mesos() {
    let version = TestMaster::with_one_agent().get("/version")["version"].take();
    let numbers: Vec<u32> = version
        .as_str()
        .unwrap()
        .split('.')
        .map(|part| part.parse().unwrap())
        .collect();
    assert!(matches!(numbers[..], [1, _, _]), "{version}");
}

#[test]
fn the_state_sums_resources_by_name_and_reads_back_as_a_cluster() {
    let parts = [
        bag("cpus:4;mem:64;ports:[1-5];ports(db):[6-9]"),
        reserved("cpus:2", "db"),
        bag("cpus:3").as_revocable(),
    ];
    let master = TestMaster::start(settings(), &[AgentSpec::new("a0", parts.iter().sum())]);
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("t", "cpus:1.5;ports:[2-2]");
    let (offer, state) = (scheduler.offer(), master.get("/master/state"));
    let agent = &state["slaves"][0];
    assert_eq!(
        agent["resources"],
        json!({"cpus": 6, "mem": 64, "disk": 0, "gpus": 0, "ports": "[1-9]", "cpus_revocable": 3})
    );
    assert_eq!(agent["reserved_resources"]["db"]["ports"], "[6-9]");
    assert_eq!(agent["unreserved_resources"]["cpus"], 4);
    assert_eq!(agent["offered_resources"]["cpus"], 2.5);
    assert_eq!(
        state["frameworks"][0]["offers"][0]["id"],
        offer["id"]["value"]
    );

    let cluster: Cluster = master.text("/state").parse().unwrap();
    let [agent] = cluster.agents() else {
        panic!("{cluster:?}")
    };
    assert_eq!(
        agent.total().quantities(),
        master.agent("a0").total().quantities()
    );
    assert_eq!(agent.usage()[0].resources(), &master.used());
}

#[test]
fn metrics_count_what_happened_and_keep_names_as_text() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"name": "a/b\n", "role": "x\"}1"}));
    scheduler.run("t", "cpus:1");
    let snapshot = master.get("/metrics/snapshot");
    let suppressed = format!(
        "master/frameworks/a%2Fb%0A/{}/roles/x\"}}1/suppressed",
        scheduler.name()
    );
    for (name, value) in [
        ("master/cpus_percent", 0.25),
        ("master/tasks_running", 1.0),
        ("master/tasks_staging", 0.0),
        ("master/frameworks_active", 1.0),
        ("master/messages_launch_tasks", 1.0),
        ("allocator/mesos/resources/mem/total", 1024.0),
        (&suppressed, 0.0),
    ] {
        assert_eq!(snapshot[name], value, "{name}");
    }

    let page = master.text("/metrics");
    let sample =
        regex::Regex::new(r#"^apportion_[a-z_]+(\{([a-z]+="([^"\\]|\\.)*",?)+\})? [0-9.]+$"#)
            .unwrap();
    for line in page.lines().filter(|line| !line.starts_with("# ")) {
        assert!(sample.is_match(line), "{line}");
    }
    assert!(
        page.contains("apportion_resources{state=\"used\",resource=\"cpus\"} 1\n"),
        "{page}"
    );
    assert!(
        page.contains(r#"apportion_role_dominant_share{role="x\"}1"} "#),
        "{page}"
    );
}

#[test]
fn explain_names_who_holds_an_agent_and_refuses_unknown_names() {
    let master = TestMaster::with_one_agent();
    let mut holder = master.subscribe(json!({}));
    holder.offer();
    let waiter = master.subscribe(json!({}));
    let question = format!("/explain?framework={}", waiter.name());
    let finding = &master.get(&format!("{question}&agent=a0"))["findings"][0];
    assert_eq!(
        (&finding["kind"], &finding["example"]),
        (&json!("offered"), &json!("a0"))
    );
    assert!(
        finding["reason"].as_str().unwrap().contains(holder.name()),
        "{finding}"
    );
    for (path, status) in [
        ("/explain", 400),
        ("/explain?framework=nobody", 404),
        (&format!("{question}&agent=a9"), 404),
    ] {
        assert_eq!(
            master.request(("GET", path), &[], "").status,
            status,
            "{path}"
        );
    }
}

#[test]
fn each_agent_has_a_pid_of_its_own() {
    let master = TestMaster::start(settings(), &agents(2));
    let pids = |all: &serde_json::Value| {
        [0, 1].map(|place| all[place]["pid"].as_str().unwrap().to_owned())
    };
    let shown = pids(&master.get("/state")["slaves"]);
    assert_ne!(shown[0], shown[1]);
    assert_eq!(pids(&master.read("GET_AGENTS")["agents"]), shown);
}

#[test]
fn the_parts_of_the_state_can_be_asked_for_alone_and_narrowed() {
    let master = TestMaster::start(settings(), &agents(3));
    let mut scheduler = master.subscribe(json!({}));
    for name in ["a", "b", "c"] {
        scheduler.run(name, "cpus:1");
    }
    scheduler.call("KILL", json!({"task_id": id("b")}));
    let ids = |path: &str, key: &str| {
        let all = master.get(path)[key].take();
        let ids = all
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap());
        Vec::from_iter(ids).join(" ")
    };
    assert_eq!(ids("/slaves", "slaves"), "a0 a1 a2");
    assert_eq!(ids("/slaves?slave_id=a1", "slaves"), "a1");
    assert_eq!(ids("/master/frameworks/", "frameworks"), scheduler.name());
    assert_eq!(ids("/frameworks?framework_id=nobody", "frameworks"), "");
    assert_eq!(ids("/tasks", "tasks"), "c b a");
    assert_eq!(ids("/tasks?order=asc&limit=-1", "tasks"), "a b c");
    assert_eq!(ids("/tasks?order=asc&limit=1&offset=2", "tasks"), "c");
    let statuses = &master.get("/tasks?task_id=b")["tasks"][0]["statuses"];
    assert_eq!(
        [&statuses[0]["state"], &statuses[1]["state"]],
        ["TASK_RUNNING", "TASK_KILLED"]
    );
    assert_eq!(
        master.request(("GET", "/tasks?limit=many"), &[], "").status,
        400
    );
}

#[test]
fn the_page_shows_quota_reasons_offers_and_refusals_and_keeps_names_as_text() {
    let master = TestMaster::start(settings(), &agents(150));
    let quota = json!([{"role": "<i>", "limits": {"cpus": {"value": 777}}}]);
    master.write("UPDATE_QUOTA", json!({"quota_configs": quota}), 200);
    let mut scheduler = master.subscribe(json!({"name": "<script>", "role": "<i>"}));
    let offers = Vec::from_iter((0..150).map(|_| scheduler.offer()));
    scheduler.call("SUPPRESS", json!({}));
    scheduler.accept(&offers[0], &[launch([task("..", &offers[0], "cpus:1")])]);
    master.request(("GET", "/nowhere"), &[], "");

    let page = master.text("/");
    for shown in [
        "&lt;script&gt;",
        "&lt;i&gt;",
        "cpus:777",
        "suppressed",
        "149, of which 100",
        "GET /nowhere (404)",
        "the id of a task",
    ] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(!page.contains("<script") && !page.contains("<i>"));
}

#[test]
fn the_page_gives_subtrees_every_cause_further_pages_and_each_refusal_once() {
    let master = TestMaster::start(settings(), &agents(150));
    let mut scheduler = master.subscribe(json!({"name": "nightly", "role": "org/team"}));
    let offers = Vec::from_iter((0..150).map(|_| scheduler.offer()));
    let too_large = (0..60).map(|number| task(&format!("t{number}"), &offers[0], "cpus:999"));
    scheduler.accept(
        &offers[0],
        &Vec::from_iter(too_large.map(|task| launch([task]))),
    );
    let huge = json!({"resources": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 999}}]});
    scheduler.call("REQUEST", json!({"requests": vec![huge; 30]}));
    eventually("each request has its cause", || {
        master.text("/").matches("could never fit").count() == 30
    });

    let page = master.text("/");
    let parent = page
        .split("<tr>")
        .find(|row| row.contains(">org</td>"))
        .unwrap();
    assert!(
        parent.contains("<meter") && parent.contains(r#"data-name="Offered">cpus:"#),
        "{parent}"
    );
    for shown in [
        r#"data-name="Times">60<"#,
        "(nightly)",
        "t59, t58",
        "?offers=2#offers",
    ] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(master.text("/?offers=2").contains("page 2 of 2"));
    let link = page
        .split("href=\"")
        .find(|rest| rest.starts_with("?request="))
        .unwrap();
    let in_full = master.text(&format!("/{}", link.split('#').next().unwrap()));
    assert!(in_full.contains("150 agents, for example"), "{in_full}");
}
