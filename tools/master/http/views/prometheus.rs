//! `/metrics`: the allocator's figures and the master's own.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::metrics::connections;
use super::query::Shown;
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::reply;
use crate::prometheus::{CONTENT_TYPE, Page};

pub(crate) fn scrape(context: &Context, leader: &Leader, _: &str) -> Shown {
    let mut page = Page::default();
    page.add_allocator(&leader.allocator.metrics(Instant::now()));
    add_master(&mut page, context, leader);
    Ok(reply::whole(
        &context.queues,
        CONTENT_TYPE,
        page.into_text().into_bytes(),
    ))
}

fn add_master(page: &mut Page, context: &Context, leader: &Leader) {
    let (connected, disconnected) = connections(leader);
    page.family("frameworks", "Subscribed frameworks.")
        .sample(&[("state", "connected")], connected)
        .sample(&[("state", "disconnected")], disconnected);
    let tasks = context.workloads.observers.counts.read();
    for (name, help, is_live) in [
        ("tasks", "Tasks that have yet to end.", true),
        ("tasks_ended_total", "Tasks that have ended.", false),
    ] {
        page.family(name, help);
        for (_, state, count) in tasks
            .iter()
            .filter(|(state, ..)| state.is_live() == is_live)
        {
            page.sample(&[("state", state)], count);
        }
    }
    page.family("calls_total", "Frameworks' calls.")
        .sample(&[("type", "accept")], context.calls.accepts.load(Relaxed))
        .sample(&[("type", "decline")], context.calls.declines.load(Relaxed))
        .sample(&[("type", "revive")], context.calls.revives.load(Relaxed));
}
