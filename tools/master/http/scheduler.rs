//! `POST /api/v1/scheduler`: finds out whose call it is, and runs it in the right place.

use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use uuid::Uuid;

use super::reply::{self, Heartbeats, Records, Rejection, Reply};
use super::request::{Caller, Turn, encoding_of_reply, read_call};
use crate::master::frameworks::calls::{Action, Call};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::description::Description;
use crate::master::frameworks::framework::Framework;
use crate::master::frameworks::membership::{self, NotSubscribed};
use crate::master::wire::encoding::Encoding;
use crate::master::wire::mesos::{FrameworkInfo, Id, required};
use crate::master::wire::scheduler::{self as wire, CallType, Event, Subscribe};

const STREAM_ID: &str = "mesos-stream-id";

fn decode(encoding: Encoding, body: &[u8]) -> Result<(Option<Id>, Call), String> {
    let mut given: wire::Call = encoding.decode(body)?;
    Ok((given.framework_id.take(), Call::new(given)?))
}

pub(super) async fn handle(
    context: &Arc<Context>,
    caller: Caller<'_>,
    body: Incoming,
) -> Result<Reply, Rejection> {
    let ((id, mut call), mut turn) = read_call(context, caller.headers, body, decode).await?;
    if let Call::Subscribe(given) | Call::UpdateFramework(given) = &mut call {
        check_identity(&mut given.framework_info, id.as_ref(), &caller)?;
    }
    let find = || {
        let id = required(id.as_ref(), "framework_id")?;
        find_framework(context, &id.value, &caller)
    };
    match call {
        Call::Subscribe(call) => return subscribe(context, &caller, *call, turn).await,
        Call::Unknown => return find().and(Err(Rejection::not_served(CallType::UNKNOWN))),
        Call::UpdateFramework(call) => {
            let framework = find()?;
            let description = describe(context, framework.id().into(), *call, turn).await?;
            (context
                .change(move |context, _| membership::update(context, &framework, description)))
            .await?;
            return Ok(reply::empty(StatusCode::OK));
        }
        Call::Teardown => {
            let framework = find()?;
            (context.change(move |context, _| membership::tear_down(context, framework.id())))
                .await;
        }
        Call::Act(action) => {
            if matches!(action, Action::ReconcileOperations(_)) {
                encoding_of_reply(caller.headers)?;
            }
            let (framework, shared) = (find()?, Arc::clone(context));
            if action.is_slow() {
                turn.take(context).await;
            }
            turn.run(move || action.apply(&shared, &framework)).await;
        }
    }
    Ok(reply::empty(StatusCode::ACCEPTED))
}

/// Checks that a description is the caller's own. Its principal defaults to the authenticated one.
fn check_identity(
    info: &mut FrameworkInfo,
    id: Option<&Id>,
    caller: &Caller<'_>,
) -> Result<(), String> {
    // Some clients ask for a new id with an empty one, in either place.
    info.id.take_if(|id| id.value.is_empty());
    if info.id.as_ref() != id.filter(|id| !id.value.is_empty()) {
        return Err("framework_id differs from framework_info.id".into());
    }
    if let Some(principal) = caller.principal.as_deref()
        && info.principal.get_or_insert_with(|| principal.into()) != principal
    {
        return Err("framework_info.principal is not the authenticated principal".into());
    }
    Ok(())
}

fn find_framework(
    context: &Context,
    id: &str,
    caller: &Caller<'_>,
) -> Result<Arc<Framework>, Rejection> {
    // Clients take 403 to mean that they should subscribe again.
    let disconnected = || {
        let cause = "the framework is disconnected: subscribe again";
        Rejection::new(StatusCode::FORBIDDEN, cause)
    };
    let framework =
        context
            .leader()
            .framework_named(id)
            .ok_or_else(|| match context.workloads.get(id) {
                Some(_) => disconnected(),
                None => Rejection::bad(format_args!(
                    "framework {id:?} is unknown, or has been removed"
                )),
            })?;
    if caller.principal.is_some()
        && framework.info().principal.as_deref() != caller.principal.as_deref()
    {
        return Err(Rejection::bad("the framework belongs to another principal"));
    }
    let given = caller.headers.get(STREAM_ID);
    let stream = given.and_then(|given| Uuid::try_parse_ascii(given.as_bytes()).ok());
    if stream.is_some_and(|stream| framework.workload.link.admits(stream, caller.connection)) {
        return Ok(framework);
    }
    Err(match given {
        _ if !framework.is_connected() => disconnected(),
        None => Rejection::bad("the header Mesos-Stream-Id is missing"),
        Some(_) => Rejection::bad("Mesos-Stream-Id is not that of the framework's stream"),
    })
}

async fn describe(
    context: &Context,
    id: String,
    call: Subscribe,
    mut turn: Turn,
) -> Result<Description, String> {
    if call.offer_constraints.is_some() {
        turn.take(context).await;
    }
    turn.run(move || Description::new(&id, call)).await
}

async fn subscribe(
    context: &Arc<Context>,
    caller: &Caller<'_>,
    call: Subscribe,
    turn: Turn,
) -> Result<Reply, Rejection> {
    let encoding = encoding_of_reply(caller.headers)?;
    if caller.headers.contains_key(STREAM_ID) {
        return Err(Rejection::bad("SUBSCRIBE cannot carry a Mesos-Stream-Id"));
    }
    let given = call.framework_info.id.as_ref();
    let id = given.map_or_else(|| context.new_framework_id(), |id| id.value.clone());
    let subscribed = async {
        let description = describe(context, id, call, turn).await?;
        let connection = caller.connection.clone();
        (context.change(|context, registry| {
            membership::subscribe(context, registry, description, connection)
        }))
        .await
    };
    let (subscription, inbox) = match subscribed.await {
        Ok((subscription, inbox)) => (Some(subscription), inbox),
        Err(NotSubscribed::Unavailable(cause)) => return Err(Rejection::unavailable(cause)),
        // A call that is well formed but not acceptable gets a stream too, with one ERROR in it.
        Err(NotSubscribed::Invalid(cause)) => {
            context.refusals.add("SUBSCRIBE", &cause);
            let error = encoding.record(&Event::error(&cause));
            (None, context.queues.with_bytes(&error))
        }
    };
    let stream = subscription
        .as_ref()
        .map_or_else(Uuid::new_v4, |it| it.stream);
    let heartbeat = encoding.record(&Event::heartbeat());
    let mut reply = Records {
        encoding,
        opening: None,
        inbox,
        heartbeats: Heartbeats::new(heartbeat, context.settings.heartbeat),
        subscription,
    }
    .into_reply();
    let stream = HeaderValue::try_from(stream.to_string()).expect("a uuid is ASCII");
    reply.headers_mut().insert(STREAM_ID, stream);
    Ok(reply)
}
