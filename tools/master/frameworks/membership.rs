//! Frameworks subscribing, changing, losing touch and leaving.
//!
//! All of it may wait for a round, and so runs inside [`Context::change`].

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::context::{Context, Registry};
use super::description::Description;
use super::framework::Framework;
use super::leader::Leader;
use crate::master::limits::MAX_FRAMEWORKS;
use crate::master::simulation::workload::Workload;
use crate::master::timer::Timer;
use crate::master::wire::mesos::{FrameworkInfo, Id};
use crate::master::wire::operator::{FrameworkAdded, FrameworkRemoved, FrameworkUpdated};
use crate::master::wire::outbox::{Inbox, KeepOpen};
use crate::master::wire::scheduler::{Event, Subscribed};

/// Why a framework is not subscribed.
pub(crate) enum NotSubscribed {
    /// It may try again later.
    Unavailable(String),
    /// What it said of itself is not acceptable.
    Invalid(String),
}

impl From<String> for NotSubscribed {
    fn from(cause: String) -> Self {
        Self::Invalid(cause)
    }
}

/// A framework's stream. Dropping it, as happens when the connection fails, disconnects it.
pub(crate) struct Subscription {
    pub(crate) stream: Uuid,
    /// Weak, so that a client which has stopped reading keeps no deposed allocator alive.
    pub(crate) framework: std::sync::Weak<Framework>,
    context: Arc<Context>,
    runtime: tokio::runtime::Handle,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(framework) = self.framework.upgrade()
            && framework.workload.link.hang_up(self.stream)
        {
            let (context, stream) = (Arc::clone(&self.context), self.stream);
            let disconnect = move |context: &Arc<Context>, _: &mut Registry| {
                disconnect(context, framework, stream);
            };
            self.runtime
                .spawn(async move { context.change(disconnect).await });
        }
    }
}

pub(crate) fn subscribe(
    context: &Arc<Context>,
    registry: &Registry,
    description: Description,
    connection: KeepOpen,
) -> Result<(Subscription, Inbox), NotSubscribed> {
    if registry.is_closing {
        return Err(NotSubscribed::Unavailable("the master is stopping".into()));
    }
    // Either way it stays deactivated until its stream is there to take offers.
    let leader = context.leader();
    let known = leader.framework_named(description.spec.name());
    let is_new = known.is_none();
    let framework = match known {
        Some(framework) => resubscribe(&leader, &framework, description).map(|()| framework)?,
        None => register(context, &leader, description)?,
    };

    let (outbox, inbox) = context.queues.open();
    let subscribed = Subscribed {
        framework_id: Id::new(framework.id()),
        heartbeat_interval_seconds: Some(context.settings.heartbeat.as_secs_f64()),
        master_info: Some(context.master_info(&leader)),
    };
    outbox.send_all([subscribed.into(), Event::heartbeat()].map(Into::into));
    let subscription = Subscription {
        stream: framework.workload.link.open(outbox, connection),
        framework: Arc::downgrade(&framework),
        context: Arc::clone(context),
        runtime: tokio::runtime::Handle::current(),
    };
    framework.workload.resend();
    let activated = leader.allocator.activate_framework(framework.handle);
    activated.map_err(|error| error.to_string())?;
    if is_new {
        context.watchers().tell(|| FrameworkAdded {
            framework: framework.summary(),
        });
    } else {
        tell_of_update(context, &framework);
    }
    tracing::info!(framework = ?framework.id(), name = ?framework.info().name, "subscribed");
    Ok((subscription, inbox))
}

/// Adds a framework that this leader does not know, though the agents may.
fn register(
    context: &Context,
    leader: &Leader,
    Description { spec, info, bytes }: Description,
) -> Result<Arc<Framework>, NotSubscribed> {
    if context.retired.lock().contains(spec.name()) {
        return Err(NotSubscribed::Invalid("Framework has been removed".into()));
    }
    let (allocator, workloads) = (&leader.allocator, &context.workloads);
    let workload = workloads.find_or_make(spec.name(), allocator);
    if workload.info.load().is_none() && workloads.count_subscribed() >= MAX_FRAMEWORKS {
        let cause = format!("there may be at most {MAX_FRAMEWORKS} frameworks");
        return Err(NotSubscribed::Unavailable(cause));
    }
    let info = succeeding(&workload, info)?;
    let charge = workload.account.charge(bytes)?;
    let added = allocator.add_framework(spec.with_active(false));
    let handle = added.map_err(|error| error.to_string())?;
    workload.info.store(Some(info));
    workloads.keep(&workload);
    let framework = Arc::new(Framework::new(allocator, handle, workload, charge));
    leader.frameworks.insert(handle, Arc::clone(&framework));
    Ok(framework)
}

fn resubscribe(
    leader: &Leader,
    framework: &Framework,
    Description { spec, info, bytes }: Description,
) -> Result<(), String> {
    let info = succeeding(&framework.workload, info)?;
    let charge = framework.workload.account.charge(bytes)?;
    let taken = (leader.allocator).resubscribe_framework(framework.handle, spec.with_active(false));
    taken.map_err(|error| error.to_string())?;
    // The new subscriber does not know what the old one asked for.
    framework.requests.lock().withdraw_all();
    // The old stream's offers have ended, and must not reach the new one.
    leader.flush_events();
    framework.workload.info.store(Some(info));
    *framework.charge.lock() = charge;
    framework.failover_timer.lock().take();
    Ok(())
}

/// The info of a framework that subscribes, with what it cannot change taken from its last.
fn succeeding(workload: &Workload, mut info: FrameworkInfo) -> Result<Arc<FrameworkInfo>, String> {
    if let Some(last) = &*workload.info.load() {
        if last.principal != info.principal {
            return Err("a framework's principal cannot change".into());
        }
        (info.user, info.checkpoint) = (last.user.clone(), last.checkpoint);
    }
    Ok(Arc::new(info))
}

pub(crate) fn update(
    context: &Context,
    framework: &Framework,
    Description { spec, info, bytes }: Description,
) -> Result<(), String> {
    let current = context.leader().framework_named(framework.id());
    if !current.is_some_and(|current| std::ptr::eq(&*current, framework)) {
        return Err("the framework's subscription has ended".into());
    }
    let (workload, old) = (&framework.workload, framework.info());
    if old.user != info.user || old.checkpoint != info.checkpoint {
        return Err("a framework's user and checkpoint flag cannot change".into());
    }
    let charge = workload.account.charge(bytes)?;
    let roles = spec.roles().to_vec();
    // First, since offers under the new roles may be written before the update returns.
    workload.info.store(Some(Arc::new(info)));
    if let Err(error) = framework.allocator.update_framework(framework.handle, spec) {
        workload.info.store(Some(old));
        return Err(error.to_string());
    }
    framework.requests.lock().keep_only(&roles);
    *framework.charge.lock() = charge;
    tell_of_update(context, framework);
    Ok(())
}

fn tell_of_update(context: &Context, framework: &Framework) {
    context.watchers().tell(|| FrameworkUpdated {
        framework: framework.summary(),
    });
}

/// Takes back the offers of a framework whose stream has broken, and starts its failover timeout.
fn disconnect(context: &Arc<Context>, framework: Arc<Framework>, stream: Uuid) {
    let (allocator, workload) = (&framework.allocator, Arc::clone(&framework.workload));
    if !workload.link.is_latest(stream) || allocator.deactivate_framework(framework.handle).is_err()
    {
        return;
    }
    tell_of_update(context, &framework);
    let timeout = Duration::from_secs_f64(framework.info().failover_timeout());
    tracing::info!(framework = ?framework.id(), ?timeout, "disconnected");
    let remove = move |context: &Arc<Context>, _: &mut Registry| {
        if workload.link.is_latest(stream) {
            tear_down(context, &workload.id);
        }
    };
    let context = Arc::clone(context);
    let expire = async move { context.change(remove).await };
    *framework.failover_timer.lock() = Some(Timer::after(timeout, expire));
}

/// Removes a framework, whether or not it has subscribed to this leader, and ends its tasks.
/// Returns false if it is unknown.
pub(crate) fn tear_down(context: &Context, id: &str) -> bool {
    let leader = context.leader();
    let (allocator, info) = (&leader.allocator, context.info_of(id));
    let handle = allocator.find_framework(id);
    if handle.is_none() && context.workloads.get(id).is_none() {
        return false;
    }
    let workload = context.workloads.find_or_make(id, allocator);
    if let Some((_, framework)) = handle.and_then(|handle| leader.frameworks.remove(&handle)) {
        framework.failover_timer.lock().take();
    }
    // The allocator can remove only a framework that has subscribed to it.
    if handle.is_none_or(|handle| allocator.remove_framework(handle).is_err()) {
        workload.tasks.lock().release_all();
    }
    context.workloads.remove(&workload);
    context.watchers().tell(|| FrameworkRemoved {
        framework_info: FrameworkInfo::clone(&info),
    });
    context.retired.lock().add(&workload.id, info);
    tracing::info!(framework = ?id, "removed");
    true
}
