//! MESOS-2919: after a failover, an agent brings a task whose framework has yet to register.

use apportion::*;

use self::Step::*;
use super::orders;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    AgentRegisters,
    AgentReportsEstimate,
    OwnerRegisters,
    OtherRegisters,
    Round(u8),
}

/// Runs a round, declines its offers, and returns their revocable part.
fn revocable_offered(rig: &mut Rig) -> Resources {
    let mut sum = Resources::new();
    for offer in rig.round() {
        sum += &offer.resources().revocable();
        rig.spend(&offer, &[]);
    }
    sum
}

#[test]
fn usage_of_an_unknown_framework_is_never_offered_again() {
    let (plain, spare) = (bag("cpus:4;mem:1024"), revocable("cpus:4"));
    let spec = AgentSpec::new("agent", plain.clone()).with_usage([Usage::task(
        "owner",
        role("a"),
        spare.clone(),
    )]);
    let steps = [
        AgentRegisters,
        AgentReportsEstimate,
        OwnerRegisters,
        OtherRegisters,
        Round(0),
        Round(1),
    ];
    for order in orders(
        &steps,
        &[(AgentRegisters, AgentReportsEstimate), (Round(0), Round(1))],
    ) {
        let (mut rig, mut tasks) = (Rig::with(Config::default().term(2)), Vec::new());
        for step in order {
            match step {
                AgentRegisters => tasks.extend_from_slice(rig.add_agent(&spec).unwrap().holds()),
                AgentReportsEstimate => {
                    rig.tell(rig.find_agent("agent").unwrap(), &plain + &spare, 0, &[])
                }
                OwnerRegisters => _ = rig.join("owner", "a"),
                OtherRegisters => _ = rig.join("other", "b"),
                Round(_) => assert_eq!(revocable_offered(&mut rig), Resources::new()),
            }
        }
        assert_eq!(revocable_offered(&mut rig), Resources::new());
        assert_eq!(rig.figures("a").dominant_share, Some(0.5));
        assert_rounds_count_half_the_cpus_for_the_owner(&mut rig);
        rig.release(tasks[0]).unwrap();
        assert_eq!(revocable_offered(&mut rig), spare);
    }
}

/// The other framework goes first with a little less than the owner's 4 cpus, and not with more.
fn assert_rounds_count_half_the_cpus_for_the_owner(rig: &mut Rig) {
    for (memory, first) in [("mem:500", "other"), ("mem:24", "owner")] {
        rig.start(bag(memory));
        let offer = rig.offer();
        assert_eq!(Some(offer.framework()), rig.find_framework(first));
        rig.spend(&offer, &[]);
    }
}
