//! Planned unavailability and inverse offers.

use apportion::*;

use crate::support::*;

fn window() -> Unavailability {
    Unavailability::new(42, Some(HOUR))
}

fn inverse_offers(rig: &mut Rig) -> Vec<InverseOffer> {
    rig.run_round(rig.now);
    let inverse = |event| match event {
        Event::InverseOffer(offer) => Some(offer),
        _ => None,
    };
    rig.drain().into_iter().filter_map(inverse).collect()
}

/// A full agent with tasks of `f` and `g`, and the inverse offer that each has been sent.
fn draining(config: Config) -> (Rig, AgentId, [InverseOffer; 2]) {
    let mut rig = Rig::with(config);
    let (f, g, _idle) = (rig.join("f", "a"), rig.join("g", "b"), rig.join("h", "c"));
    let usage = [("f", "a"), ("g", "b"), ("f", "a"), ("unknown", "a")];
    let usage = usage.map(|(name, in_role)| Usage::task(name, role(in_role), bag("cpus:1")));
    let spec = AgentSpec::new("agent", bag("cpus:4"))
        .with_usage(usage)
        .with_unavailability(window());
    let agent = rig.add_agent(&spec).unwrap().agent();
    let offers: [InverseOffer; 2] = inverse_offers(&mut rig).try_into().unwrap();
    assert_eq!(offers.map(|offer| offer.framework), [f, g]);
    (rig, agent, offers)
}

fn answer(rig: &Rig, offer: InverseOffer, refusal: Refusal) -> Result<AgentVersion, OfferError> {
    rig.answer_inverse_offer(
        offer.framework,
        offer.id,
        InverseAnswer::Decline,
        refusal,
        rig.now,
    )
}

fn asked_again(rig: &mut Rig) -> Vec<FrameworkId> {
    inverse_offers(rig)
        .iter()
        .map(|offer| offer.framework)
        .collect()
}

#[test]
fn each_active_framework_on_the_agent_has_one_inverse_offer_at_a_time() {
    let (mut rig, agent, [first, second]) = draining(Config::default());
    assert_ne!(first.id, second.id);
    assert_eq!(first.agent, agent);
    assert_eq!(
        (
            first.unavailability.start_nanos(),
            first.unavailability.duration()
        ),
        (42, Some(HOUR))
    );
    rig.activate_agent(agent).unwrap();
    assert_eq!(asked_again(&mut rig), []);
    answer(&rig, second, Refusal::NONE).unwrap();
    assert_eq!(asked_again(&mut rig), [second.framework]);
}

#[test]
fn an_offer_carries_the_unavailability_and_earns_an_inverse_offer() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    rig.set_unavailability(agent, Some(window())).unwrap();
    assert_eq!(asked_again(&mut rig), [f]);
    assert_eq!(
        rig.state(agent).offers()[0].unavailability(),
        Some(window())
    );
}

#[test]
fn an_answer_is_taken_once_from_the_framework_that_was_asked() {
    let (rig, agent, [first, second]) = draining(Config::default());
    let stranger = rig.answer_inverse_offer(
        first.framework,
        second.id,
        InverseAnswer::Accept,
        Refusal::NONE,
        rig.now,
    );
    assert!(matches!(stranger, Err(OfferError::NotYours(_))));
    answer(&rig, second, Refusal::NONE).unwrap();
    assert!(matches!(
        answer(&rig, second, Refusal::NONE),
        Err(OfferError::NotOutstanding(_))
    ));
    let statuses: Vec<_> = rig
        .state(agent)
        .inverse_statuses()
        .map(|each| (each.framework, each.outstanding, each.answer))
        .collect();
    let declined = Some((InverseAnswer::Decline, rig.now));
    assert_eq!(
        statuses,
        [
            (first.framework, Some(first.id), None),
            (second.framework, None, declined)
        ]
    );
}

#[test]
fn an_inverse_filter_can_be_shorter_than_the_allocation_interval() {
    let (mut rig, _, [first, second]) = draining(Config::default());
    answer(&rig, first, Refusal::lasting(HOUR)).unwrap();
    answer(&rig, second, Refusal::lasting(SECOND / 2)).unwrap();
    let round = rig.run_round(rig.now);
    assert_eq!(
        (round.inverse_offers, round.next_deadline),
        (0, Some(rig.now + SECOND / 2))
    );
    rig.now += SECOND / 2;
    assert_eq!(asked_again(&mut rig), [second.framework]);
}

#[test]
fn a_revive_or_new_attributes_clear_an_inverse_filter() {
    let (mut rig, agent, [first, second]) = draining(Config::default());
    answer(&rig, first, Refusal::DEFAULT).unwrap();
    answer(&rig, second, Refusal::DEFAULT).unwrap();
    rig.revive(first.framework, &[]).unwrap();
    assert_eq!(asked_again(&mut rig), [first.framework]);
    rig.describe_agent(
        agent,
        AgentInfo::new("agent").with_attributes("rack:r1".parse().unwrap()),
    )
    .unwrap();
    assert_eq!(asked_again(&mut rig), [second.framework]);
}

fn inverse_rescinds(rig: &mut Rig) -> Vec<(InverseOfferId, RescindCause)> {
    let rescind = |event| match event {
        Event::InverseRescind(rescind) => Some((rescind.offer, rescind.cause)),
        _ => None,
    };
    rig.drain().into_iter().filter_map(rescind).collect()
}

#[test]
fn a_new_schedule_rescinds_inverse_offers_and_forgets_answers() {
    for schedule in [None, Some(Unavailability::new(43, None))] {
        let (mut rig, agent, [first, second]) = draining(Config::default());
        answer(&rig, first, Refusal::DEFAULT).unwrap();
        rig.set_unavailability(agent, schedule).unwrap();
        assert_eq!(
            inverse_rescinds(&mut rig),
            [(second.id, RescindCause::AgentChanged)]
        );
        assert!(is_stale(&answer(&rig, second, Refusal::NONE)));
        let state = rig.state(agent);
        assert_eq!(
            (state.unavailability(), state.inverse_statuses().count()),
            (schedule, 0)
        );
        assert_eq!(asked_again(&mut rig).len(), schedule.map_or(0, |_| 2));
    }
}

#[test]
fn inverse_offers_end_with_their_framework_or_their_agent() {
    let (mut rig, agent, [first, second]) = draining(Config::default());
    rig.remove_framework(first.framework).unwrap();
    assert_eq!(
        inverse_rescinds(&mut rig),
        [(first.id, RescindCause::FrameworkRemoved)]
    );
    assert_eq!(
        Vec::from_iter(
            rig.state(agent)
                .inverse_statuses()
                .map(|each| each.framework)
        ),
        [second.framework]
    );
    rig.remove_agent(agent).unwrap();
    assert_eq!(
        inverse_rescinds(&mut rig),
        [(second.id, RescindCause::AgentRemoved)]
    );
}

#[test]
fn an_unanswered_inverse_offer_times_out() {
    let (mut rig, _, offers) = draining(Config::default().offer_timeout(HOUR));
    rig.run_round(rig.now + HOUR);
    assert_eq!(
        inverse_rescinds(&mut rig),
        offers.map(|offer| (offer.id, RescindCause::Timeout))
    );
}

#[test]
fn maintenance_carries_into_a_new_epoch_unless_it_brings_its_own() {
    let (mut rig, agent, _) = draining(Config::default());
    let spec = AgentSpec::new("agent", bag("cpus:4"));
    let version = rig.reregister_agent(agent, &spec).unwrap().version();
    let ended =
        |event: &Event| matches!(event, Event::InverseRescind(each) if each.version == version);
    assert_eq!(rig.drain().into_iter().filter(ended).count(), 2);
    assert_eq!(rig.state(agent).unavailability(), Some(window()));
    let other = Unavailability::new(7, None);
    rig.reregister_agent(agent, &spec.with_unavailability(other))
        .unwrap();
    assert_eq!(rig.state(agent).unavailability(), Some(other));
}
