//! Parts, elastic gangs, `near`, groups and taints.

use apportion::limits::{MAX_LEVELS, MAX_PARTS};
use apportion::{AgentInfo, AgentSpec, HoldId, Part, Request, RequestId};

use super::{gang, preemptible, task, wants};
use crate::policy::rig::{Rig, bag, seconds, spec};

fn launcher(shape: &str) -> [Part; 1] {
    [Part::new(bag(shape))]
}

impl Rig {
    fn racks(&self, racks: &[&str]) {
        for (number, rack) in racks.iter().enumerate() {
            self.agent_with(&format!("a{number}"), "cpus:4", &format!("rack:{rack}"));
        }
    }

    fn reasons(&self, request: RequestId) -> Vec<String> {
        let why = self
            .allocator
            .explain_request(request, None, self.now)
            .unwrap();
        why.findings
            .iter()
            .map(|it| it.reason.to_string())
            .collect()
    }

    /// A preemptible gang of two that has grown to three, on three agents.
    fn grown() -> (Self, Vec<HoldId>, HoldId) {
        let mut rig = Self::new();
        rig.racks(&["r1"; 3]);
        rig.ask(
            gang("t", 4, "cpus:4")
                .with_min_count(2)
                .with_preemptible(true),
        );
        rig.assert_offers(&["a0 t cpus:4", "a1 t cpus:4"]);
        let minimum = rig.launch_latest(2);
        rig.assert_offers(&["a2 t cpus:4"]);
        let elastic = rig.launch_latest(1)[0];
        (rig, minimum, elastic)
    }
}

#[test]
fn a_launcher_gets_the_only_room_that_suits_it_and_the_offer_says_which_copy_it_is() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:5;mem:1");
    rig.agent("a2", "cpus:8");
    rig.ask(gang("t", 2, "cpus:4").with_parts(launcher("cpus:2;mem:1")));
    rig.assert_offers(&["a1 t cpus:2;mem:1", "a2 t cpus:8"]);
    let mut parts = Vec::from_iter(rig.offers.iter().map(|offer| Vec::from_iter(offer.parts())));
    parts.sort();
    assert_eq!(parts, [vec![0, 0], vec![1]]);
    assert_eq!(rig.launch_latest(2).len(), 3);
    assert_eq!(rig.allocator.requests().count(), 0);
}

#[test]
fn all_parts_count_in_quota_and_evict_and_save_up_together() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "mem:4", [preemptible("t", "mem:4", -1)]);
    let [firm] = rig.running("a2", "cpus:4", [rig.ending("cpus:4", 500)]);
    let job = gang("t", 2, "cpus:2").with_parts(launcher("mem:4"));
    rig.quota("t", "", "mem:3");
    let id = rig.ask(job);
    rig.release(firm);
    rig.assert_evicts(&[]);
    rig.quota("t", "", "mem:4");
    rig.assert_evicts(&[victim]);
    rig.allocator.withdraw(id);
    rig.release(victim);

    let [firm] = rig.running("a3", "disk:4", [rig.ending("disk:4", 500)]);
    let id = rig.ask(gang("t", 2, "cpus:2").with_parts(launcher("disk:4")));
    let start = rig.now + seconds(500);
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(id), Some(start));
    rig.ask(wants("long", "cpus:4"));
    rig.assert_offers(&[]);
    rig.release(firm);
    rig.assert_offers(&["a2 t cpus:4", "a3 t disk:4"]);
}

#[test]
fn an_elastic_task_is_evicted_first_and_singly_and_goes_with_its_gang() {
    let (mut rig, _, elastic) = Rig::grown();
    rig.ask(wants("t", "cpus:4").with_priority(1));
    rig.assert_evicts(&[elastic]);

    let (mut rig, minimum, elastic) = Rig::grown();
    let urgent = rig.ask(gang("t", 2, "cpus:4").with_priority(1));
    rig.assert_evicts(&[minimum[0], minimum[1], elastic]);
    rig.round();
    assert!(rig.allocator.requests().map(|it| it.id()).eq([urgent]));
}

#[test]
fn a_guarantee_that_covers_the_minimum_protects_it() {
    let (mut rig, _, elastic) = Rig::grown();
    rig.quota("t", "cpus:8", "");
    rig.quota("u", "cpus:8", "");
    rig.ask(wants("u", "cpus:4").with_count(2));
    rig.assert_evicts(&[elastic]);
}

#[test]
fn an_elastic_gang_stops_growing_when_its_minimum_has_ended() {
    let (mut rig, minimum, _) = Rig::grown();
    minimum.into_iter().for_each(|task| rig.release(task));
    rig.assert_offers(&[]);
    assert_eq!(rig.allocator.requests().count(), 0);
}

#[test]
fn a_gang_grows_after_a_failover_and_keeps_to_its_rack() {
    let mut old = Rig::new();
    old.racks(&["r1", "r2", "r2", "r1", "r1"]);
    old.ask(gang("t", 9, "cpus:4").with_min_count(1).with_same("rack"));
    old.assert_offers(&["a1 t cpus:4"]);
    old.launch_latest(1);
    let name = old
        .allocator
        .agents()
        .find_map(|agent| Some(agent.holds().first()?.gang()?.to_owned()));

    let mut new = Rig::new();
    old.allocator
        .agents()
        .for_each(|agent| _ = new.add(&agent.to_spec()));
    let id = new.ask(
        wants("t", "cpus:4")
            .with_count(8)
            .in_gang(&name.unwrap())
            .with_same("rack"),
    );
    for rig in [&mut old, &mut new] {
        rig.assert_offers(&["a2 t cpus:4"]);
    }
    assert_eq!(new.reasons(id)[0], "its gang runs in another rack");
}

#[test]
fn a_gang_that_no_rack_holds_takes_as_few_as_it_can() {
    let mut rig = Rig::new();
    rig.racks(&["r1", "r2", "r2", "r3", "r3", "r3"]);
    rig.ask(gang("t", 4, "cpus:4").with_near(["rack"]));
    rig.assert_offers(&["a0 t cpus:4", "a3 t cpus:4", "a4 t cpus:4", "a5 t cpus:4"]);
}

#[test]
fn a_group_keeps_apart_across_requests_and_a_failover() {
    let mut rig = Rig::new();
    let info = AgentInfo::new("old").with_attributes("rack:r1".parse().unwrap());
    rig.team("t");
    let old = AgentSpec::new("old", bag("mem:1"))
        .with_info(info)
        .with_usage([task("t", "mem:1").in_group("db")]);
    let replica = rig.allocator.add_agent(&old).unwrap().holds()[0];
    rig.racks(&["r1", "r2", "r2"]);
    let ask = || rig.ask(wants("t", "cpus:1").in_group("db").with_apart("rack"));
    let [_, second] = [ask(), ask()];
    rig.assert_offers(&["a1 t cpus:1"]);
    assert_eq!(
        rig.reasons(second)[0],
        "another task of its group or gang has this rack"
    );
    rig.release(replica);
    rig.assert_offers(&["a0 t cpus:1"]);
}

#[test]
fn a_taint_keeps_off_whoever_does_not_tolerate_it_and_ends_no_task() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:4", [task("x", "cpus:1")]);
    let agent = rig.named("a1");
    let info = AgentInfo::new("a1").with_taints(["gpu", "spot"]);
    rig.allocator.describe_agent(agent, info).unwrap();
    rig.framework("open", &["open"]);
    let half = rig.ask(wants("t", "cpus:1").with_tolerations(["gpu"]));
    rig.ask(wants("t", "cpus:2").with_tolerations(["spot", "gpu"]));
    rig.assert_offers(&["a1 t cpus:2"]);
    assert_eq!(rig.reasons(half), ["does not tolerate the taint \"spot\""]);
    rig.register(spec("any", &["any"]).with_tolerations(["gpu", "spot"]));
    rig.assert_offers(&["a1 any cpus:1"]);
    assert_eq!(rig.allocator.agent(agent).unwrap().holds().len(), 1);
}

#[test]
fn explain_names_the_part_and_the_level() {
    let rig = Rig::new();
    rig.racks(&["r1", "r1", "r2"]);
    rig.running("cpu", "mem:4", [task("x", "mem:4")]);
    let waits = rig.ask(gang("t", 2, "cpus:4").with_parts(launcher("mem:4")));
    assert_eq!(
        rig.reasons(waits)[0],
        "only 2 of the gang's 3 copies fit; part 1 is short of room"
    );
    let never = rig.ask(gang("t", 3, "cpus:4").with_same("rack"));
    assert_eq!(
        rig.reasons(never)[0],
        "could never fit: idle agents would hold 2 of the gang's 3 copies in one rack"
    );
}

#[test]
fn bad_shapes_are_refused_with_their_cause() {
    let rig = Rig::new();
    let pair = || gang("t", 2, "cpus:1");
    let parts = |count| vec![Part::new(bag("cpus:1")); count];
    let cases: [(Request, &str); 9] = [
        (
            pair().with_min_count(3),
            "`min_count` must be from 1 to the count of 2, not 3",
        ),
        (pair().with_min_count(0), "`min_count` must be from 1"),
        (
            wants("t", "cpus:1").with_parts(parts(1)),
            "only a gang can have `parts`",
        ),
        (
            pair().with_parts(parts(MAX_PARTS + 1)),
            "a gang may have at most 63 further parts",
        ),
        (
            pair().with_parts(launcher("")),
            "part 1: the request's shape is empty",
        ),
        (
            pair().with_parts([Part::new(bag("cpus:1")).with_count(u32::MAX)]),
            "a gang's count must be from 1",
        ),
        (
            pair().with_near(["rack", "rack"]),
            "`near` names the level \"rack\" twice",
        ),
        (
            pair().with_near((0..=MAX_LEVELS).map(|level| level.to_string())),
            "`near` may have at most 8 levels",
        ),
        (
            wants("t", "cpus:1").with_apart("rack"),
            "only a gang, or a request in a `group`",
        ),
    ];
    for (request, cause) in cases {
        let refused = rig
            .allocator
            .request(rig.team("t"), request, rig.now)
            .unwrap_err();
        assert!(refused.to_string().starts_with(cause), "{refused}");
    }
}
