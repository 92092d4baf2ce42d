//! Keeping a hold for each pod that has a node.

use std::mem;
use std::time::{Duration, Instant};

use apportion::{AgentId, FrameworkId, HoldId, Resources, Role, Usage};

use super::{Scheduler, Stage, Tracked, Uid};
use crate::kubernetes::translate::PORTS;

pub(super) struct Booking {
    hold: HoldId,
    node: String,
    terms: Terms,
}

/// What a hold was made from. A hold cannot be changed, so it is made again when one of these differs.
#[derive(PartialEq)]
struct Terms {
    agent: AgentId,
    framework: Option<(FrameworkId, Role)>,
    size: Resources,
    duration: Option<Duration>,
    is_preemptible: bool,
    gang: Option<String>,
    is_elastic: bool,
}

impl Scheduler {
    /// Gives the pod the hold that it should have, if any.
    pub(super) fn book(&mut self, uid: &Uid, now: Instant) {
        let tracked = &self.pods[uid];
        let terms = self.terms_of(tracked, now);
        let former = tracked.booking.as_ref().map(|booking| &booking.terms);
        if former == terms.as_ref() {
            return;
        }
        let Some(terms) = terms else {
            return self.vacate(uid);
        };
        match former.is_some_and(|former| former.agent == terms.agent) {
            true => drop(self.release(uid)),
            false => self.vacate(uid),
        }
        let size = self.clear_the_way(uid, &terms);
        let usage = self.usage_of(&self.pods[uid], &terms, size, now);
        match self.allocator.add_usage(terms.agent, [usage], now) {
            Ok(booked) => self.record(uid, booked.holds()[0], terms),
            Err(error) => {
                // What is free there is no longer known.
                tracing::error!(pod = &**uid, %error, "cannot book a pod, so its node is not used");
                drop(self.allocator.deactivate_agent(terms.agent));
            }
        }
    }

    /// Keeps the hold that a launch has made.
    pub(super) fn book_launched(&mut self, uid: &Uid, hold: HoldId, now: Instant) {
        let terms = self
            .terms_of(&self.pods[uid], now)
            .expect("its agent has just been offered");
        self.record(uid, hold, terms);
    }

    fn record(&mut self, uid: &Uid, hold: HoldId, terms: Terms) {
        let tracked = self.tracked(uid);
        let node = tracked.stage.node().unwrap_or_default().to_owned();
        tracked.booking = Some(Booking { hold, node, terms });
        self.holds.insert(hold, uid.clone());
    }

    /// Calls off our placements on the node if a bound pod has taken their room. Returns what is to be booked
    /// for the pod: its size, without the ports that others hold, since no port can be booked twice.
    fn clear_the_way(&mut self, uid: &Uid, terms: &Terms) -> Resources {
        let (Stage::Bound(node), Some(agent)) = (
            self.pods[uid].stage.clone(),
            self.allocator.agent(terms.agent),
        ) else {
            return terms.size.clone();
        };
        if agent.free().contains(&terms.size) {
            return terms.size.clone();
        }
        let mut size = terms.size.clone();
        for hold in agent.holds() {
            let Some(other) = self.holds.get(&hold.id()).cloned() else {
                continue;
            };
            self.call_off(&other);
            if self.holds.contains_key(&hold.id()) {
                size -= &hold
                    .resources()
                    .filter(|each| each.name() == PORTS)
                    .unallocated();
            }
        }
        if size != terms.size
            && let Some(agent) = self.nodes.get_mut(&*node)
        {
            agent.sharing_ports.insert(uid.clone());
        }
        size
    }

    /// The pod leaves its node. Its ports stay in use if other pods have them too, so those are booked again.
    pub(super) fn vacate(&mut self, uid: &Uid) {
        let agent = self
            .release(uid)
            .and_then(|node| self.nodes.get_mut(&*node));
        for sharer in agent
            .map(|agent| mem::take(&mut agent.sharing_ports))
            .unwrap_or_default()
        {
            self.release(&sharer);
            self.mark_outdated(&sharer);
        }
    }

    /// Returns the node on which the pod had a hold.
    fn release(&mut self, uid: &Uid) -> Option<String> {
        let booking = self.pods.get_mut(uid)?.booking.take()?;
        self.holds.remove(&booking.hold);
        self.allocator.release(booking.hold);
        Some(booking.node)
    }

    /// `None` if it has no node, or one that is not known.
    fn terms_of(&self, tracked: &Tracked, now: Instant) -> Option<Terms> {
        let pod = &tracked.pod;
        let is_protected = tracked.protected_until.is_some_and(|until| now < until);
        Some(Terms {
            agent: self.nodes.get(tracked.stage.node()?)?.id,
            framework: self.framework_of(pod).ok(),
            size: pod.size.clone(),
            duration: pod.duration,
            is_preemptible: pod.is_preemptible && !is_protected,
            gang: pod.gang.as_ref().map(|gang| gang.name.clone()),
            is_elastic: pod.gang.is_some() && tracked.is_elastic,
        })
    }

    fn usage_of(&self, tracked: &Tracked, terms: &Terms, size: Resources, now: Instant) -> Usage {
        let pod = &tracked.pod;
        let role = terms.framework.as_ref().map(|(_, role)| role.clone());
        let is_leaving = pod.is_ending || self.to_evict.contains_key(&tracked.uid);
        let mut usage = Usage::task(&pod.namespace, role.unwrap_or_default(), size)
            .with_priority(pod.priority)
            .with_preemptible(terms.is_preemptible)
            .with_being_evicted(terms.is_preemptible && is_leaving);
        if let Some(started) = pod.started {
            usage = usage.with_started(self.clock.instant_of(started, now));
        }
        if let Some(duration) = terms.duration {
            usage = usage.with_duration(duration);
        }
        // In a gang, one task that is leaving would take all the others with it.
        match self.name_of_gang(pod) {
            Some(gang) if !is_leaving => usage.in_gang(gang).with_elastic(terms.is_elastic),
            _ => usage,
        }
    }
}
