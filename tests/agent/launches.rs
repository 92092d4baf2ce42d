//! Tasks, executors and task groups.

use apportion::*;

use crate::support::*;

const TOTAL: &str = "cpus:8;mem:1024;disk:1024;gpus:2;ports:[1-9]";
const LEAST: &str = "cpus:0.01;mem:32;disk:0.001";

fn under(executor: &str, resources: &str) -> Operation {
    let task = Task::new(bag("cpus:1")).named("task");
    Operation::launch_with_executor(task, Executor::new(executor, bag(resources)))
}

fn group(tasks: &[&str], executor: &str) -> Operation {
    let tasks = tasks.iter().map(|each| Task::new(bag(each)));
    Operation::launch_group(tasks, Executor::new("pod", bag(executor)))
}

#[test]
fn a_task_and_its_new_executor_each_get_a_hold() {
    let (mut rig, agent, f) = Rig::serving(bag(TOTAL));
    let applied = rig.attempt(under("shell", "mem:64")).unwrap();
    let state = rig.state(agent);
    let [executor, task] = state.holds() else {
        panic!("expected two holds")
    };
    assert_eq!(
        (applied.executor(), applied.holds()),
        (Some(executor.id()), &[task.id()][..])
    );
    assert_eq!(
        (applied.number(), applied.version()),
        (None, state.version())
    );
    assert_eq!(
        (task.kind(), task.name(), task.resources()),
        (HoldKind::Task, Some("task"), &bag("cpus:1"))
    );
    assert_eq!(
        (executor.kind(), executor.name()),
        (HoldKind::Executor, Some("shell"))
    );
    assert_eq!(
        (executor.framework(), executor.resources()),
        (f, &bag("mem:64"))
    );
}

#[test]
fn an_executor_is_charged_once_until_it_is_released() {
    let (mut rig, agent, _) = Rig::serving(bag(TOTAL));
    let executor = rig
        .attempt(under("shell", "mem:1024"))
        .unwrap()
        .executor()
        .unwrap();
    assert_eq!(
        rig.attempt(under("shell", "mem:1024")).unwrap().executor(),
        None
    );
    assert_eq!(rig.used(agent), bag("cpus:2;mem:1024"));
    assert_refused(
        rig.attempt(under("shell", "mem:1")),
        "already runs with other resources",
    );
    rig.release(executor).unwrap();
    assert!(rig.attempt(under("shell", "mem:1")).unwrap().executor() > Some(executor));
}

#[test]
fn an_executor_is_known_by_its_framework_and_name() {
    let (mut rig, _, f) = Rig::serving(bag(TOTAL));
    for name in ["shell", "other", "task"] {
        assert!(
            rig.attempt(under(name, "mem:64"))
                .unwrap()
                .executor()
                .is_some()
        );
    }
    rig.update_framework(f, framework("f", "b")).unwrap();
    assert_refused(rig.attempt(under("shell", "mem:64")), "or another role");
    rig.suppress(f, &[]).unwrap();
    rig.join("g", "a");
    assert!(
        rig.attempt(under("shell", "mem:64"))
            .unwrap()
            .executor()
            .is_some()
    );
}

#[test]
fn a_group_launches_whole_or_not_at_all() {
    let (mut rig, agent, _) = Rig::serving(bag(TOTAL));
    assert_refused(
        rig.attempt(group(&["cpus:4", "cpus:4"], LEAST)),
        "cpus:0.01 is not available",
    );
    assert_eq!(rig.free(agent), bag(TOTAL));
    let applied = rig.attempt(group(&["cpus:1", "cpus:2"], LEAST)).unwrap();
    rig.release(applied.holds()[0]).unwrap();
    rig.release(applied.executor().unwrap()).unwrap();
    assert_eq!(rig.used(agent), bag("cpus:2"));
}

#[test]
fn a_launch_that_breaks_a_rule_changes_nothing() {
    let total = with(TOTAL, &[&revocable("cpus:2")]);
    let (mut rig, agent, _) = Rig::serving(total.clone());
    let wrong = [
        (launch(Resources::new()), "needs tasks that use resources"),
        (group(&[], LEAST), "needs tasks that use resources"),
        (launch(bag("gpus:0.5")), "whole number"),
        (
            launch(with("cpus:1", &[&revocable("cpus:1")])),
            "both as revocable and not",
        ),
        (
            launch(bag("cpus:1").allocated_to(&role("b"))),
            "allocated to b, but the offers are for a",
        ),
        (
            group(&["ports:[1-2]", "ports:[2-3]"], LEAST),
            "2 is claimed twice",
        ),
        (
            group(&["cpus:1"], "cpus:0.009;mem:32;disk:1"),
            "executor of a task group",
        ),
        (
            group(&["cpus:1"], "cpus:1;mem:31.999;disk:1"),
            "executor of a task group",
        ),
        (
            group(&["cpus:1"], "cpus:1;mem:32"),
            "executor of a task group",
        ),
    ];
    for (operation, because) in wrong {
        assert_refused(rig.attempt(operation), because);
        assert_eq!(rig.free(agent), total);
    }
    assert_refused(
        rig.as_operator(agent, launch(bag("cpus:1"))),
        "only a framework",
    );
}

#[test]
fn resources_may_name_the_role_of_the_offer() {
    let (mut rig, agent, _) = Rig::serving(bag(TOTAL));
    rig.start(bag("cpus:1").allocated_to(&role("a")));
    assert_eq!(rig.used(agent), bag("cpus:1"));
}

#[test]
fn each_of_many_tasks_is_released_once_and_by_its_own_id() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:1;ports:[0-199]"));
    let port = |index: usize| bag(&format!("ports:[{index}-{index}]"));
    let (offer, tasks) = (
        rig.offer(),
        Vec::from_iter((0..200).map(|index| launch(port(index)))),
    );
    let (launched, mut free) = (rig.spend(&offer, &tasks), bag("cpus:1"));
    for index in (0..200).map(|step| step * 37 % 200) {
        let hold = launched[index].holds()[0];
        assert!(rig.release(hold).is_some());
        assert_eq!(rig.release(hold), None);
        free += &port(index);
        assert_eq!(rig.free(agent), free);
    }
    assert!(rig.start(port(0)) > launched[199].holds()[0]);
}

#[test]
fn quota_follows_the_tasks_of_a_busy_agent() {
    let (mut rig, ..) = Rig::serving(bag("cpus:1000"));
    let limit = Quota::default().with_limits("cpus:100".parse().unwrap());
    rig.set_quotas([(role("a"), limit)]).unwrap();
    let offer = rig.offer();
    let launched = rig.spend(&offer, &vec![launch(bag("cpus:1")); 100]);
    for (ended, pair) in (1..).zip(launched.chunks(2)) {
        assert_eq!(rig.offered(), [], "after {ended} pairs");
        for task in pair {
            rig.release(task.holds()[0]).unwrap();
        }
        let offer = rig.offer();
        assert_eq!(offer.resources(), &bag("cpus:2"));
        rig.spend(&offer, &[launch(bag("cpus:2"))]);
    }
}

#[test]
fn removing_a_framework_ends_its_holds_and_no_others() {
    let (mut rig, agent, f) = Rig::serving(bag(TOTAL));
    let task = rig.start(bag("cpus:1"));
    rig.join("g", "b");
    rig.start(bag("cpus:2"));
    let ended = rig.remove_framework(f).unwrap();
    assert_eq!(Vec::from_iter(ended.iter().map(Hold::id)), [task]);
    assert_eq!((rig.release(task), rig.used(agent)), (None, bag("cpus:2")));
}

#[test]
fn an_executor_without_resources_outlives_its_role() {
    let (mut rig, agent, f) = Rig::serving(bag(TOTAL));
    let applied = rig.attempt(under("shell", "")).unwrap();
    rig.release(applied.holds()[0]).unwrap();
    rig.update_framework(f, framework("f", "b")).unwrap();
    let ended = rig.remove_framework(f).unwrap();
    assert_eq!(Vec::from_iter(ended.iter().map(Hold::role)), [&role("a")]);
    assert_eq!(rig.state(agent).holds(), []);
}
