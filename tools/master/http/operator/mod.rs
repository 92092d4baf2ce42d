//! `POST /api/v1`: [`reads`], [`writes`], and the stream of events.

mod reads;
mod writes;

use std::sync::Arc;

use hyper::body::Incoming;

use super::reply::{self, Heartbeats, Records, Rejection, Reply};
use super::request::{Caller, encoding_of_reply, read_call};
use super::views::query::version_info;
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::wire::encoding::Encoding;
use crate::master::wire::mesos::required;
use crate::master::wire::operator::{self as wire, CallType, Event, Response, Subscribed};
use writes::Write;

type Read = fn(&Context, &Leader) -> Response;

/// A call that is well formed.
enum Call {
    /// A read that costs little.
    QuickRead(Read),
    /// A read that passes over the cluster.
    ClusterRead(Read),
    MaintenanceSchedule,
    MaintenanceStatus,
    Subscribe,
    Write(Write),
    NotServed(CallType),
}

fn decode(encoding: Encoding, body: &[u8]) -> Result<Call, String> {
    let given: wire::Call = encoding.decode(body)?;
    let kind = given.r#type.and_then(|number| number.try_into().ok());
    Ok(
        match kind.ok_or("the field `type` is missing or names no call")? {
            CallType::GET_HEALTH => Call::QuickRead(|_, _| wire::Health { healthy: true }.into()),
            CallType::GET_VERSION => Call::QuickRead(|_, _| {
                let version_info = version_info();
                wire::Version { version_info }.into()
            }),
            CallType::GET_MASTER => Call::QuickRead(reads::master),
            CallType::GET_WEIGHTS => Call::ClusterRead(reads::weights),
            CallType::GET_QUOTA => Call::ClusterRead(reads::quota),
            CallType::GET_METRICS => required(given.get_metrics, "get_metrics")
                .map(|_| Call::ClusterRead(reads::metrics))?,
            CallType::GET_STATE => {
                Call::ClusterRead(|context, leader| reads::state(context, leader).into())
            }
            CallType::GET_AGENTS => Call::ClusterRead(reads::agents),
            CallType::GET_FRAMEWORKS => Call::ClusterRead(reads::frameworks),
            CallType::GET_EXECUTORS => Call::ClusterRead(reads::executors),
            CallType::GET_TASKS => Call::ClusterRead(reads::tasks),
            CallType::GET_ROLES => Call::ClusterRead(reads::roles),
            CallType::GET_MAINTENANCE_SCHEDULE => Call::MaintenanceSchedule,
            CallType::GET_MAINTENANCE_STATUS => Call::MaintenanceStatus,
            CallType::SUBSCRIBE => Call::Subscribe,
            kind => Write::new(kind, given)?.map_or(Call::NotServed(kind), Call::Write),
        },
    )
}

pub(super) async fn handle(
    context: &Arc<Context>,
    caller: Caller<'_>,
    body: Incoming,
) -> Result<Reply, Rejection> {
    let (call, turn) = read_call(context, caller.headers, body, decode).await?;
    // Only a write keeps what it decoded. The others may wait long, and must not hold the turn.
    let _turn = matches!(call, Call::Write(_)).then_some(turn);
    let encoding = encoding_of_reply(caller.headers)?;
    let respond = move |context: &Context, response: Response| {
        reply::whole(
            &context.queues,
            encoding.media_type(),
            encoding.encode(&response),
        )
    };
    Ok(match call {
        Call::QuickRead(read) => respond(context, read(context, &context.leader())),
        Call::ClusterRead(read) => {
            (context.read_cluster(move |context, leader| respond(context, read(context, leader))))
                .await
        }
        Call::MaintenanceSchedule => {
            let schedule = context
                .change(|_, registry| registry.machines.schedule())
                .await;
            respond(context, wire::MaintenanceSchedule { schedule }.into())
        }
        Call::MaintenanceStatus => {
            let status = (context
                .change(|context, registry| registry.machines.status(&context.leader().allocator)))
            .await;
            respond(context, wire::MaintenanceStatus { status }.into())
        }
        Call::Subscribe => subscribe(context, &caller, encoding).await?,
        Call::Write(write) => {
            let principal = caller.principal;
            let done = context.change(move |context, registry| {
                write.apply(context, registry, principal.as_deref())
            });
            reply::empty(done.await?)
        }
        Call::NotServed(kind) => return Err(Rejection::not_served(kind)),
    })
}

/// Events are collected from before the state is read. So none is missed, though the first few
/// may repeat what the state already shows.
async fn subscribe(
    context: &Arc<Context>,
    caller: &Caller<'_>,
    encoding: Encoding,
) -> Result<Reply, Rejection> {
    let (outbox, inbox) = context.queues.open();
    let added = context.watchers().add(outbox, caller.connection.clone());
    added.map_err(Rejection::unavailable)?;
    let period = context.settings.heartbeat;
    let opening = context.read_cluster(move |context, leader| {
        let subscribed = Subscribed {
            get_state: reads::state(context, leader),
            heartbeat_interval_seconds: period.as_secs_f64(),
        };
        (context.queues).with_bytes(&encoding.record(&Event::from(subscribed)))
    });
    let records = Records {
        encoding,
        opening: Some(opening.await),
        inbox,
        heartbeats: Heartbeats::new(encoding.record(&Event::heartbeat()), period),
        subscription: None,
    };
    Ok(records.into_reply())
}
