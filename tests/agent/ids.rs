//! Ids and descriptions, and their text.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use apportion::*;

use crate::support::*;

#[track_caller]
fn assert_spelled<Id>(id: Id, text: &str)
where
    Id: Display + Debug + PartialEq + FromStr<Err = ParseError>,
{
    assert_eq!(id.to_string(), text);
    assert_eq!(text.parse(), Ok(id));
}

#[test]
fn every_id_prints_as_text_that_parses_back() {
    let rig = Rig::with(Config::default().term(7));
    rig.add("empty", Resources::new());
    let (mut rig, agent, f) = rig.and_serving(bag("cpus:4"));
    rig.start(bag("cpus:1"));
    let (hold, offer) = (rig.start(bag("cpus:1")), rig.offer());
    assert_spelled(agent, "a1.0");
    assert_spelled(f, "f0.0");
    assert_spelled(hold, "h7.2.1.1");
    assert_spelled(offer.id(), "o7.2.5.1.0");
    assert_spelled(offer.version(), "7.2.5");
    assert_spelled(offer.version().epoch(), "7.2");
    assert_eq!(
        (offer.version().epoch().term(), offer.version().seq()),
        (7, 5)
    );
    assert_eq!(
        "i1.2.3.4.5".parse::<InverseOfferId>().unwrap().to_string(),
        "i1.2.3.4.5"
    );
}

#[test]
fn an_id_has_only_one_spelling() {
    let wrong = [
        "",
        "a",
        "a1",
        "a1.",
        "a1.2.3",
        "f1.2",
        "a01.2",
        "a+1.2",
        "a1.-2",
        "a1.2 ",
        "a4294967296.0",
    ];
    for text in wrong {
        assert_refused(
            text.parse::<AgentId>(),
            &format!("{text:?} is not an agent id"),
        );
    }
    assert_eq!("a10.0".parse::<AgentId>().unwrap().to_string(), "a10.0");
}

#[test]
fn a_parse_error_quotes_only_the_start_of_a_long_text() {
    let error = "é".repeat(10_000).parse::<OfferId>().unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("{:?} is not an offer id", "é".repeat(80))
    );
}

#[test]
fn ids_that_were_never_issued_are_refused() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    for text in ["o1.1.9.0.0", "o1.1.1.0.2", "o1.1.1.4000000000.0"] {
        let id = text.parse().unwrap();
        assert_eq!(
            rig.decline(f, id, Refusal::NONE, rig.now),
            Err(OfferError::NotOutstanding(id))
        );
    }
    assert_eq!(rig.release("h1.1.0.0".parse().unwrap()), None);
    assert_eq!(rig.state(agent).version(), offer.version());
}

#[test]
fn offers_made_in_one_swap_have_their_own_ids() {
    let (mut rig, ..) = Rig::serving(with(
        "cpus(a):1;cpus(b):1;cpus(c):1",
        &[&revocable("cpus(b):1")],
    ));
    rig.join("g", "b");
    rig.join("h", "c");
    let ids: Vec<_> = rig
        .round()
        .iter()
        .map(|offer| offer.id().to_string())
        .collect();
    assert_eq!(ids, ["o1.1.1.0.0", "o1.1.1.0.3", "o1.1.1.0.4"]);
}

#[test]
fn capabilities_have_the_names_that_mesos_gives_them() {
    let names = [
        "MULTI_ROLE",
        "HIERARCHICAL_ROLE",
        "RESERVATION_REFINEMENT",
        "RESIZE_VOLUME",
        "RESOURCE_PROVIDER",
    ];
    for (&capability, name) in AgentCapability::ALL.iter().zip(names) {
        assert_spelled(capability, name);
        let info = AgentInfo::new("host").with_capabilities([capability, capability]);
        for &other in AgentCapability::ALL {
            assert_eq!(info.has(other), other == capability);
            assert!(AgentInfo::new("host").has(other));
        }
    }
    assert_refused(
        "multi_role".parse::<AgentCapability>(),
        "is not an agent capability",
    );
}

#[test]
fn a_description_keeps_what_it_is_given() {
    let attributes: Attributes = "rack:r1".parse().unwrap();
    assert_eq!(AgentInfo::new("host").domain(), None);
    let info = AgentInfo::new("host")
        .with_attributes(attributes.clone())
        .with_domain(Domain::new("north", "n1"));
    let domain = info.domain().unwrap();
    assert_eq!(
        (info.hostname(), domain.region(), domain.zone()),
        ("host", "north", "n1")
    );
    assert_eq!(info.attributes(), &attributes);
}
