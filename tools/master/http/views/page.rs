//! The page at `/`: who has what, who is waiting and why, and what was refused.
//!
//! It is plain HTML with no script, and maud escapes every name. It stays quick on a large cluster
//! because each table shows only its first rows, and its rows are explained only for a while.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;

use super::census::{Census, Holdings};
use super::query::{Shown, read_query};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::reply;
use crate::master::wire::convert::escaped;
use apportion::{Explanation, Metrics, Quantities};

const MAX_ROWS: usize = 100;
/// For each table. One explanation costs about a round, and rounds wait for it.
const TIME_TO_EXPLAIN: Duration = Duration::from_millis(200);
/// The page may load nothing, and has only its own style.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

#[derive(Deserialize)]
struct Query {
    /// The one to list, and so to explain, first.
    framework: Option<String>,
}

pub(crate) fn show(context: &Context, leader: &Leader, query: &str) -> Shown {
    let Query { framework: first } = read_query(query)?;
    let metrics = leader.allocator.metrics(Instant::now());
    let requests = requests(context, leader);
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
                    (roles(&metrics))
                    (frameworks(census, leader, first.as_deref()))
                    (requests)
                    (offers(census))
                    (refusals(context))
                }
            }
        }
    });
    let bytes = page.into_string().into_bytes();
    let mut reply = reply::whole(&context.queues, "text/html; charset=utf-8", bytes);
    (reply.headers_mut()).insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    Ok(reply)
}

/// A section with a table. Only the rows that it shows are made.
fn section(
    (id, title): (&str, &str),
    columns: &[&str],
    rows: impl ExactSizeIterator<Item = Markup>,
) -> Markup {
    let count = rows.len();
    html! {
        section id=(id) {
            h2 { (title) " " small { (count) @if count > MAX_ROWS { ", of which " (MAX_ROWS) " are shown" } } }
            @if count > 0 {
                table {
                    thead { tr { @for column in columns { th { (column) } } } }
                    tbody { @for row in rows.take(MAX_ROWS) { tr { (row) } } }
                }
            }
        }
    }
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

fn roles(metrics: &Metrics) -> Markup {
    let mut roles: Vec<_> = (metrics.roles.iter())
        .map(|role| (role.dominant_share.unwrap_or(0.0), role))
        .collect();
    roles.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let rows = roles.iter().map(|(share, role)| {
        html! {
            td { (role.role) }
            td { meter value=(share) {} (format!("{share:.3}")) }
            td { (role.weight) }
            td { (role.consumed) }
            td { (role.offered) }
            td { (role.quota.guarantees()) }
            td { (role.quota.limits()) }
        }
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
    section(("roles", "Roles"), &columns, rows)
}

fn name(of: &Holdings<'_>) -> Markup {
    html! { (of.info.name) @if of.info.name != of.id() { small { (of.id()) } } }
}

fn frameworks(census: &Census<'_>, leader: &Leader, first: Option<&str>) -> Markup {
    let mut all: Vec<_> = census.frameworks.iter().collect();
    // Those that are connected and have no offer are the ones to wonder about.
    all.sort_by_key(|of| {
        (
            Some(of.id()) != first,
            !of.is_connected(),
            !of.offers.is_empty(),
        )
    });
    let began = Instant::now();
    let rows = all.iter().enumerate().map(|(place, of)| html! {
        td { (name(of)) }
        td { (of.info.role()) (of.info.roles.join(", ")) }
        td { (of.tasks.len()) }
        td { (of.offers.len()) }
        td {
            @if of.subscribed.is_none() {
                "It has not subscribed to this leader."
            } @else if !of.is_connected() {
                "It is disconnected."
            } @else if place > 0 && began.elapsed() > TIME_TO_EXPLAIN {
                a href={ "?framework=" (escaped(of.id())) } { "Explain" }
            } @else if let Ok(why) = leader.allocator.explain(of.snapshot.id(), None, Instant::now()) {
                (findings(&why))
            }
        }
    });
    let columns = [
        "Framework",
        "Roles",
        "Tasks",
        "Offers",
        "Why it gets no more",
    ];
    section(("frameworks", "Frameworks"), &columns, rows)
}

fn requests(context: &Context, leader: &Leader) -> Markup {
    let (allocator, began) = (&leader.allocator, Instant::now());
    let mut all: Vec<_> = allocator.requests().filter(|it| it.waiting() > 0).collect();
    all.sort_by_key(|it| it.since());
    let rows = all.iter().enumerate().map(|(place, each)| html! {
        td { (age(each.since().elapsed())) }
        td { @if let Some(of) = allocator.framework(each.framework()) { (context.info_of(of.name()).name) } }
        td { (each.request().role()) }
        td { (each.request().shape()) }
        td {
            @if place == 0 || began.elapsed() < TIME_TO_EXPLAIN {
                @if let Ok(why) = allocator.explain_request(each.id(), None, Instant::now()) { (findings(&why)) }
            }
        }
    });
    let columns = ["Age", "Framework", "Role", "Resources", "Why it waits"];
    section(("requests", "Waiting requests"), &columns, rows)
}

fn findings(explanation: &Explanation) -> Markup {
    const MAX_FINDINGS: usize = 3;
    html! {
        @for finding in explanation.findings.iter().take(MAX_FINDINGS) {
            div title={ "For example, " (finding.example) } {
                (finding.agents) @if finding.agents == 1 { " agent: " } @else { " agents: " }
                (finding.reason)
            }
        }
    }
}

fn offers(census: &Census<'_>) -> Markup {
    let now = Instant::now();
    let mut all: Vec<_> = (census.frameworks.iter())
        .flat_map(|of| {
            of.offers
                .iter()
                .map(move |offer| (offer.age(now), of, offer))
        })
        .collect();
    all.sort_by_key(|(age, ..)| Reverse(*age));
    let rows = all.iter().map(|(since, of, offer)| {
        html! {
            td { (age(*since)) }
            td { (of.info.name) }
            td { (offer.role()) }
            td { (offer.agent_name()) }
            td { (offer.resources()) }
        }
    });
    let columns = ["Age", "Framework", "Role", "Agent", "Resources"];
    section(("offers", "Outstanding offers"), &columns, rows)
}

fn refusals(context: &Context) -> Markup {
    let latest = context.refusals.newest_first();
    let rows = latest.iter().map(|refused| {
        html! {
            td { (age(refused.at.elapsed())) }
            td { (refused.call) }
            td { (refused.cause) }
        }
    });
    section(
        ("refusals", "Last refused calls"),
        &["Age", "Call", "Cause"],
        rows,
    )
}
