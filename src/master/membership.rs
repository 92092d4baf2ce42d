//! Frameworks subscribing, changing, losing touch and leaving. All of it may wait for a round.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use uuid::Uuid;

use super::context::{Context, Registry};
use super::description::Description;
use super::framework::Framework;
use super::limits::{MAX_COMPLETED, MAX_FRAMEWORKS, MAX_RETIRED_FRAMEWORKS};
use super::request::Rejection;
use super::subscription::{self, Subscription};
use super::timer::Timer;
use super::wire::framework::Subscribe;

/// The frameworks that have been removed.
#[derive(Default)]
pub(super) struct Retired {
    ids: HashSet<Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
    pub(super) latest: VecDeque<Arc<Description>>,
}

impl Retired {
    fn add(&mut self, framework: &Framework) {
        self.ids.insert(Arc::clone(&framework.id));
        self.oldest_first.push_back(Arc::clone(&framework.id));
        if self.oldest_first.len() > MAX_RETIRED_FRAMEWORKS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.ids.remove(&oldest);
        }
        self.latest.truncate(MAX_COMPLETED - 1);
        self.latest.push_front(framework.description());
    }
}

pub(super) fn subscribe(
    context: &Arc<Context>,
    registry: &mut Registry,
    call: Subscribe,
) -> Result<Response, Rejection> {
    let id = call.framework_info.id.as_ref();
    let known = id.and_then(|id| context.framework_named(&id.value));
    let unavailable = |cause: &str| Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, cause));
    if registry.is_closing {
        return unavailable("the master is stopping");
    }
    if known.is_none() && context.frameworks.len() >= MAX_FRAMEWORKS {
        return unavailable(&format!("there may be at most {MAX_FRAMEWORKS} frameworks"));
    }
    // Either way it stays deactivated until its stream is there to take offers.
    let framework = match known {
        Some(framework) => resubscribe(context, &framework, call).map(|()| framework),
        None => register(context, registry, call),
    };
    let framework = match framework {
        Ok(framework) => framework,
        Err(cause) => return Ok(subscription::refuse(&cause)),
    };
    let subscription = Subscription::open(context, &framework);
    framework.tasks.lock().resend();
    framework.operations.lock().resend();
    let activated = context.allocator.activate_framework(framework.handle);
    activated.map_err(Rejection::bad)?;
    let name = &framework.description().info.name;
    tracing::info!(framework = ?framework.id, ?name, "subscribed");
    Ok(subscription.into_response())
}

fn register(
    context: &Context,
    registry: &mut Registry,
    call: Subscribe,
) -> Result<Arc<Framework>, String> {
    let id = match &call.framework_info.id {
        Some(id) if registry.retired.ids.contains(&id.value) => {
            return Err("Framework has been removed".into());
        }
        Some(id) => id.value.to_string(),
        None => {
            registry.frameworks_named += 1;
            format!("{}-{:04}", context.id, registry.frameworks_named)
        }
    };
    let (allocator, description) = (&context.allocator, Description::new(&id, call)?);
    let has_usage = allocator.find_framework(&id).is_some();
    let added = allocator.add_framework(description.spec.clone().with_active(false));
    let handle = added.map_err(|error| error.to_string())?;
    let framework = Arc::new(Framework::new(context, handle, description));
    if has_usage {
        for agent in allocator.agents() {
            let own = agent
                .holds()
                .iter()
                .filter(|hold| hold.framework() == handle);
            own.for_each(|hold| framework.tasks.lock().adopt(agent.name(), hold));
        }
    }
    context.frameworks.insert(handle, Arc::clone(&framework));
    Ok(framework)
}

fn resubscribe(
    context: &Context,
    framework: &Framework,
    mut call: Subscribe,
) -> Result<(), String> {
    let old = framework.description();
    call.framework_info.user.clone_from(&old.info.user);
    call.framework_info.checkpoint = old.info.checkpoint;
    let description = Description::new(&framework.id, call)?;
    let spec = description.spec.clone().with_active(false);
    let taken = context
        .allocator
        .resubscribe_framework(framework.handle, spec);
    taken.map_err(|error| error.to_string())?;
    // The old stream's offers have ended, and must not reach the new one.
    context.router.wait();
    framework.describe(description);
    framework.failover.lock().take();
    Ok(())
}

pub(super) fn update(
    context: &Context,
    framework: &Framework,
    call: Subscribe,
) -> Result<(), String> {
    let (old, new) = (
        framework.description(),
        Description::new(&framework.id, call)?,
    );
    if old.info.user != new.info.user || old.info.checkpoints() != new.info.checkpoints() {
        return Err("a framework's user and checkpoint flag cannot change".into());
    }
    // First, since offers under the new roles may be written before the update returns.
    framework.describe(Arc::clone(&new));
    let updated = context
        .allocator
        .update_framework(framework.handle, new.spec.clone());
    updated.map_err(|error| {
        framework.describe(old);
        error.to_string()
    })
}

/// Takes back the offers of a framework whose stream has broken, and starts its failover timeout.
pub(super) async fn disconnect(context: Arc<Context>, framework: Arc<Framework>, stream: Uuid) {
    let deactivate = move |context: &Arc<Context>, _: &mut Registry| {
        if framework.link.is_latest(stream)
            && context
                .allocator
                .deactivate_framework(framework.handle)
                .is_ok()
        {
            let timeout = framework.description().failover_timeout;
            tracing::info!(framework = ?framework.id, ?timeout, "disconnected");
            let expire = expire(Arc::clone(context), Arc::clone(&framework), stream);
            *framework.failover.lock() = Some(Timer::after(timeout, expire));
        }
    };
    context.change(deactivate).await;
}

async fn expire(context: Arc<Context>, framework: Arc<Framework>, stream: Uuid) {
    let remove = move |context: &Arc<Context>, registry: &mut Registry| {
        if framework.link.is_latest(stream) {
            tear_down(context, registry, &framework);
        }
    };
    context.change(remove).await;
}

pub(super) fn tear_down(context: &Context, registry: &mut Registry, framework: &Framework) {
    if context.frameworks.remove(&framework.handle).is_some() {
        let ended = context.allocator.remove_framework(framework.handle);
        forget(framework);
        registry.retired.add(framework);
        let holds = ended.map_or(0, |holds| holds.len());
        tracing::info!(framework = ?framework.id, holds, "removed");
    }
}

/// Ends every stream without an ERROR, so that frameworks look for the next master.
pub(super) fn close(context: &Context, registry: &mut Registry) {
    registry.is_closing = true;
    context
        .all_frameworks()
        .iter()
        .for_each(|each| forget(each));
    context.frameworks.clear();
}

fn forget(framework: &Framework) {
    framework.link.close();
    framework.failover.lock().take();
    framework.tasks.lock().abandon();
}
