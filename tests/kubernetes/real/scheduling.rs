//! What users see when nothing goes wrong.

use std::process::Command;

use serde_json::{Value as Json, json};

use super::cluster::PODS;
use super::control_plane::{ControlPlane, wait_for};
use crate::objects::{With, node, pod};
use crate::pods::*;

/// The first block of this language in the manual's page.
fn example(language: &str) -> &'static str {
    let page = include_str!("../../../docs/kubernetes.md");
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_manual_leads_to_a_gang_under_quota() {
    let plane = ControlPlane::start();
    plane.create([node("n", 8)]);
    plane.write("policy.toml", example("toml"));
    let scheduler = plane.spawn_apportion("apportion", &["--policy", "policy.toml"]);
    let jobs = [
        "--kubeconfig=admin",
        "--controllers=job",
        "--leader-elect=false",
        "--secure-port=0",
    ];
    let _controller = plane.spawn(Command::new("kube-controller-manager").args(jobs));
    plane.kubectl(&["create", "namespace", "ml"]);

    let create = |name| {
        plane.write("job.yaml", &example("yaml").replace("first", name));
        plane.kubectl(&["apply", "--filename", "job.yaml"]);
    };
    create("first");
    wait_for("the first gang", || {
        (plane.bound().len() == 3).then_some(())
    });
    create("second");
    wait_for("the second gang", || {
        (plane.pods().len() == 6).then_some(())
    });
    plane.wait_until_decided();
    assert_eq!(plane.bound().len(), 3);
    wait_for("its events", || {
        let events = plane.kubectl(&["events", "--namespace", "ml", "--types", "Warning"]);
        (events.matches("at the quota limit of ml").count() == 3).then_some(())
    });
    assert!(
        scheduler
            .get("/metrics")
            .contains("apportion_role_waiting_requests{role=\"ml\"} 1\n")
    );

    for pod in plane.bound().keys() {
        plane.kubectl(&[
            "patch",
            "pod",
            pod,
            "--namespace=ml",
            "--subresource=status",
            "--patch",
            r#"{"status":{"phase":"Succeeded"}}"#,
        ]);
    }
    wait_for("its turn", || (plane.bound().len() == 6).then_some(()));
}

#[test]
fn pods_wait_for_what_they_need_and_are_told() {
    let plane = ControlPlane::start();
    let _scheduler = plane.spawn_apportion("apportion", &[]);
    plane.create([node("n", 8), foreign("daemon", 4, "n")]);
    plane.create([with_anti_affinity(
        foreign("db", 1, "n"),
        term("web", "host"),
    )]);
    plane.create(unplaceable().into_iter().map(|(pod, _)| pod));
    plane.create([
        pod("fine", 1),
        pod("large", 4),
        labelled(pod("web", 1), "app", "web"),
        pod("gated", 1).with(json!({"spec": {"schedulingGates": [{"name": "later"}]}})),
        pod("not-ours", 1).with(json!({"spec": {"schedulerName": "default-scheduler"}})),
    ]);
    for (pod, why) in unplaceable() {
        plane.wait_until_told(pod["metadata"]["name"].as_str().unwrap(), why);
    }
    plane.wait_until_told("large", "tasks use the cpus");
    plane.wait_until_told("web", "is none of");
    plane.wait_until_bound(&["daemon", "db", "fine"]);

    plane.kubectl(&["cordon", "n"]);
    plane.create([pod("late", 1)]);
    plane.wait_until_told("late", "deactivated");
    plane.set_phase("daemon", "Succeeded");
    plane.send("DELETE", &format!("{PODS}/db"), &Json::Null);
    plane.send(
        "PATCH",
        &format!("{PODS}/gated"),
        &json!({"spec": {"schedulingGates": null}}),
    );
    plane.kubectl(&["uncordon", "n"]);
    plane.wait_until_bound(&["daemon", "fine", "gated", "large", "late", "web"]);
    assert_eq!(
        plane.pods()["web"]["status"]["conditions"][0]["status"],
        "True"
    );
}

#[test]
fn evictions_keep_to_disruption_budgets() {
    let plane = ControlPlane::start();
    let scheduler = plane.spawn_apportion("apportion", &[]);
    for (class, value) in [("middle", "--value=1"), ("high", "--value=2")] {
        plane.kubectl(&["create", "priorityclass", class, value]);
    }
    let in_class = |pod: Json, class| pod.with(json!({"spec": {"priorityClassName": class}}));
    let guarded = labelled(preemptible(pod("guarded", 1)), "app", "db");
    plane.create([
        node("n", 3),
        guarded,
        in_class(preemptible(pod("other", 1)), "middle"),
        pod("firm", 1),
    ]);
    plane.wait_until_bound(&["firm", "guarded", "other"]);
    plane.set_phase("guarded", "Running");
    plane.kubectl(&[
        "create",
        "poddisruptionbudget",
        "db",
        "--selector=app=db",
        "--min-available=1",
    ]);
    let status = json!({"status": {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}});
    plane.send(
        "PATCH",
        "/apis/policy/v1/namespaces/default/poddisruptionbudgets/db/status",
        &status,
    );

    plane.create([in_class(pod("urgent", 1), "high")]);
    plane.wait_until_bound(&["firm", "guarded", "urgent"]);
    let metrics = scheduler.get("/metrics");
    for outcome in ["done", "failed"] {
        assert!(
            metrics.contains(&format!("{{type=\"eviction\",outcome=\"{outcome}\"}} 1\n")),
            "{metrics}"
        );
    }
}

#[test]
fn bad_arguments_are_named() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("prose"), "clusters: 7").unwrap();
    for (args, named) in [
        (["--kubeconfig", "missing"], "missing"),
        (["--kubeconfig", "prose"], "prose"),
        (["--policy", "prose"], "prose: line 1"),
        (["--scheduler-name", "a/b"], "DNS name"),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
        let output = command
            .current_dir(&directory)
            .arg("kubernetes")
            .args(args)
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(named),
            "{error}"
        );
    }
}
