//! The page at `/`: who has what, who is waiting and why, and what was refused.
//!
//! It is plain HTML with no script, and maud escapes every name. It stays quick on a large cluster
//! because each table shows one page of rows, and frameworks are explained only for a while.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::census::{Census, Holdings};
use super::query::Shown;
use super::tables::Wishes;
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::reply;
use crate::master::wire::convert::escaped;
use apportion::{Explanation, Metrics, Quantities, RequestSnapshot, Role, Scalar};

/// Explaining a framework costs about a round, and rounds wait for it.
const TIME_TO_EXPLAIN: Duration = Duration::from_millis(200);
/// The kinds of cause that are not about one agent.
const OF_ALL_AGENTS: [&str; 6] = [
    "quota_limit",
    "held_back",
    "gang",
    "evicting",
    "halted",
    "inactive",
];
/// The page may load nothing, and has only its own style.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub(crate) fn show(context: &Context, leader: &Leader, query: &str) -> Shown {
    let wishes = &Wishes::read(query)?;
    let metrics = leader.allocator.metrics(Instant::now());
    let requests = requests(context, leader, wishes);
    let page = Census::take(context, leader, |census| {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Or the browser asks for an icon, and that is listed as refused.
                    link rel="icon" href="data:,";
                    title { "apportion master" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "apportion master" }
                    (cluster(&metrics))
                    (roles(&metrics, wishes))
                    (frameworks(census, leader, wishes))
                    (requests)
                    (offers(census, wishes))
                    (refusals(context, wishes))
                }
            }
        }
    });
    let bytes = page.into_string().into_bytes();
    let mut reply = reply::whole(&context.queues, "text/html; charset=utf-8", bytes);
    (reply.headers_mut()).insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    Ok(reply)
}

fn text(value: impl ToString) -> Markup {
    html! { (value.to_string()) }
}

/// A line can break between two amounts.
fn amounts(value: impl ToString) -> Markup {
    html! { @for (place, amount) in value.to_string().split_inclusive(';').enumerate() { @if place > 0 { wbr; } (amount) } }
}

fn age(age: Duration) -> String {
    match age.as_secs() {
        0 => format!("{} ms", age.as_millis()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}

fn cluster(metrics: &Metrics) -> Markup {
    let of = |amounts: &Quantities, name| amounts.get(name).unwrap_or_default();
    html! {
        p {
            (metrics.agents) " agents. In use: "
            @for (place, (name, total)) in metrics.total.iter().enumerate() {
                @if place > 0 { ", " }
                (of(&metrics.used, name)) " of " (total) " " (name)
            }
            "."
        }
    }
}

/// What each role and its subroles have been offered.
fn offered_to_subtrees(metrics: &Metrics) -> HashMap<Role, BTreeMap<&str, Scalar>> {
    let mut sums = HashMap::<Role, BTreeMap<_, Scalar>>::new();
    for own in &metrics.roles {
        for role in std::iter::successors(Some(own.role.clone()), Role::parent) {
            let sum = sums.entry(role).or_default();
            own.offered
                .iter()
                .for_each(|(name, amount)| *sum.entry(name).or_default() += amount);
        }
    }
    sums
}

/// Every figure is that of the role with its subroles.
fn roles(metrics: &Metrics, wishes: &Wishes) -> Markup {
    let offered = offered_to_subtrees(metrics);
    let mut all = Vec::from_iter(&metrics.roles);
    all.sort_by(|one, other| {
        other
            .subtree_share
            .unwrap_or(0.0)
            .total_cmp(&one.subtree_share.unwrap_or(0.0))
    });
    let columns = [
        "Role",
        "Weighted share",
        "Weight",
        "Consumed",
        "Offered",
        "Guarantee",
        "Limit",
    ];
    wishes.table(("roles", "Roles"), columns, &all, |role, _| {
        let offered = Vec::from_iter(
            offered[&role.role]
                .iter()
                .map(|(name, amount)| format!("{name}:{amount}")),
        );
        // A share counts only the frameworks that have subscribed, so beside the others' tasks a 0 would mislead.
        let share = role
            .subtree_share
            .filter(|&share| share > 0.0 || role.consumed.is_empty());
        [
            text(&role.role),
            share.map_or(
                text("–"),
                |share| html! { meter value=(share) {} (format!("{share:.3}")) },
            ),
            text(role.weight),
            amounts(&role.consumed),
            amounts(offered.join(";")),
            amounts(role.quota.guarantees()),
            amounts(role.quota.limits()),
        ]
    })
}

fn name(of: &Holdings<'_>) -> Markup {
    html! { (of.info.name) @if of.info.name != of.id() { small { (of.id()) } } }
}

fn frameworks(census: &Census<'_>, leader: &Leader, wishes: &Wishes) -> Markup {
    let mut all: Vec<_> = census.frameworks.iter().collect();
    // Those that are connected and have no offer are the ones to wonder about.
    all.sort_by_key(|of| {
        (
            Some(of.id()) != wishes.get("framework"),
            !of.is_connected(),
            !of.offers.is_empty(),
        )
    });
    let began = Instant::now();
    let columns = [
        "Framework",
        "Roles",
        "Tasks",
        "Offers",
        "Why it gets no more",
    ];
    wishes.table(("frameworks", "Frameworks"), columns, &all, |of, place| {
        let why = html! {
            @if of.subscribed.is_none() {
                "It has not subscribed to this leader."
            } @else if !of.is_connected() {
                "It is disconnected."
            } @else if place > 0 && began.elapsed() > TIME_TO_EXPLAIN {
                a href={ "?framework=" (escaped(of.id())) "#frameworks" } { "Explain" }
            } @else if let Ok(why) = leader.allocator.explain(of.snapshot.id(), None, Instant::now()) {
                (findings(&why))
            }
        };
        let roles = html! { (of.info.role()) (of.info.roles.join(", ")) };
        [name(of), roles, text(of.tasks.len()), text(of.offers.len()), why]
    })
}

fn requests(context: &Context, leader: &Leader, wishes: &Wishes) -> Markup {
    let (allocator, now) = (&leader.allocator, Instant::now());
    let is_chosen = |it: &RequestSnapshot| {
        wishes
            .get("request")
            .is_some_and(|id| id == it.id().to_string())
    };
    let mut all: Vec<_> = allocator.requests().filter(|it| it.waiting() > 0).collect();
    all.sort_by_cached_key(|it| (!is_chosen(it), it.since()));
    // Finding out that nothing could hold a request reads every agent, so like ones share the answer.
    let mut too_large: Vec<(RequestSnapshot, Explanation)> = Vec::new();
    let columns = ["Age", "Framework", "Role", "Resources", "Why it waits"];
    wishes.table(
        ("requests", "Waiting requests"),
        columns,
        &all,
        |each, _| {
            let like = too_large.iter().find(|(other, _)| {
                other.framework() == each.framework() && other.request() == each.request()
            });
            let why = match like {
                _ if is_chosen(each) => allocator.explain_request(each.id(), None, now).ok(),
                Some((_, why)) => Some(why.clone()),
                None => allocator.explain_briefly(each.id(), now).ok(),
            };
            let is_too_large = |why: &&Explanation| {
                why.findings.is_empty()
                    && why
                        .cause
                        .as_ref()
                        .is_some_and(|cause| cause.kind() == "too_large")
            };
            too_large.extend(
                why.as_ref()
                    .filter(is_too_large)
                    .map(|why| (each.clone(), why.clone())),
            );
            let framework = allocator.framework(each.framework());
            [
                text(age(each.since().elapsed())),
                html! { @if let Some(of) = framework { (context.info_of(of.name()).name) } },
                text(each.request().role()),
                amounts(each.request().shape()),
                why.map_or(text("It has just ended."), |why| {
                    why_it_waits(each, &why, now)
                }),
            ]
        },
    )
}

fn why_it_waits(request: &RequestSnapshot, why: &Explanation, now: Instant) -> Markup {
    html! {
        div {
            @match &why.cause {
                Some(cause) if OF_ALL_AGENTS.contains(&cause.kind()) => (cause),
                Some(cause) => { "On one agent, for example: " (cause) }
                None => "No round has tried it yet",
            }
            @if let Some(start) = why.expected_start { ". Expected to start in " (age(start.saturating_duration_since(now))) }
            ". "
            @if why.findings.is_empty() { a href={ "?request=" (request.id()) "#requests" } { "On each agent" } }
        }
        (findings(why))
    }
}

fn findings(explanation: &Explanation) -> Markup {
    html! {
        @for finding in &explanation.findings {
            div {
                @if finding.agents > 1 { (finding.agents) " agents, for example " }
                (finding.example) ": " (finding.reason)
            }
        }
    }
}

fn offers(census: &Census<'_>, wishes: &Wishes) -> Markup {
    let now = Instant::now();
    let mut all: Vec<_> = (census.frameworks.iter())
        .flat_map(|of| {
            of.offers
                .iter()
                .map(move |offer| (offer.age(now), of, offer))
        })
        .collect();
    all.sort_by_key(|(age, ..)| Reverse(*age));
    let columns = ["Age", "Framework", "Role", "Agent", "Resources"];
    wishes.table(
        ("offers", "Outstanding offers"),
        columns,
        &all,
        |(since, of, offer), _| {
            [
                text(age(*since)),
                text(&of.info.name),
                text(offer.role()),
                text(offer.agent_name()),
                amounts(offer.resources()),
            ]
        },
    )
}

fn refusals(context: &Context, wishes: &Wishes) -> Markup {
    let latest = context.refusals.newest_first();
    let columns = ["Age", "Times", "Call", "About", "Cause"];
    wishes.table(
        ("refusals", "Last refused calls"),
        columns,
        &latest,
        |refused, _| {
            [
                text(age(refused.at.elapsed())),
                text(refused.count),
                text(&refused.call),
                text(refused.subjects.join(", ")),
                text(&refused.cause),
            ]
        },
    )
}
