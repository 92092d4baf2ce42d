//! REQUEST: each entry becomes one of the allocator's requests, for one copy.
//!
//! The allocator serves a request even while its role is suppressed, with an offer of exactly that
//! size. Mesos' message has no id and no priority. So a framework can withdraw only all of its
//! requests at once, and its labels rank them.
//!
//! The master lists the requests that have not ended, to withdraw them and to bound their memory.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Instant;

use crate::master::limits::MAX_REQUESTS;
use crate::master::simulation::budget::{Charge, bytes_of};
use crate::master::simulation::workload::Workload;
use crate::master::wire::convert::{read_resources, read_role};
use crate::master::wire::mesos::FrameworkInfo;
use crate::master::wire::scheduler as wire;
use apportion::{
    Allocator, Constraint, FrameworkId, Offer, OfferId, Request, RequestId, Resources, Role,
    Subject, Value,
};

const PRIORITY_LABEL: &str = "apportion.priority";
const PREEMPTIBLE_LABEL: &str = "apportion.preemptible";

/// What a framework's labels say of its requests, and so of the tasks launched from them.
pub(super) struct Rank {
    priority: i32,
    is_preemptible: bool,
}

impl Rank {
    pub(super) fn of(info: &FrameworkInfo) -> Result<Self, String> {
        let label = |key| info.labels.as_ref().and_then(|labels| labels.get(key));
        let priority = label(PRIORITY_LABEL).map_or(Ok(0), str::parse);
        let is_preemptible = label(PREEMPTIBLE_LABEL).map_or(Ok(false), str::parse);
        Ok(Self {
            priority: priority
                .map_err(|_| format!("the label {PRIORITY_LABEL} must be a 32-bit integer"))?,
            is_preemptible: is_preemptible
                .map_err(|_| format!("the label {PREEMPTIBLE_LABEL} must be true or false"))?,
        })
    }
}

/// One framework's requests that have not ended.
pub(super) struct Requests {
    allocator: Allocator,
    framework: FrameworkId,
    open: HashMap<RequestId, OpenRequest>,
    /// The latest offer of each. A request for one copy has no other that could be accepted.
    by_offer: HashMap<OfferId, RequestId>,
}

struct OpenRequest {
    role: Role,
    latest_offer: Option<OfferId>,
    _charge: Charge,
}

impl Requests {
    pub(super) fn new(allocator: &Allocator, framework: FrameworkId) -> Self {
        Self {
            allocator: allocator.clone(),
            framework,
            open: HashMap::new(),
            by_offer: HashMap::new(),
        }
    }

    pub(super) fn add(&mut self, entry: &wire::Request, of: &Workload) -> Result<(), String> {
        if self.open.len() >= MAX_REQUESTS {
            return Err(format!(
                "a framework may have at most {MAX_REQUESTS} requests"
            ));
        }
        let request = read(
            entry,
            &of.info.load_full().unwrap_or_default(),
            &self.allocator,
        )?;
        let open = OpenRequest {
            role: request.role().clone(),
            latest_offer: None,
            _charge: of.account.charge(bytes_of(entry))?,
        };
        let made = (self.allocator).request(self.framework, request, Instant::now());
        self.open
            .insert(made.map_err(|error| error.to_string())?, open);
        Ok(())
    }

    /// Notes the request of an offer that is about to be sent, if it has one.
    pub(super) fn note_offer(&mut self, offer: &Offer) {
        if let Some(id) = offer.request()
            && let Some(request) = self.open.get_mut(&id)
        {
            if let Some(earlier) = request.latest_offer.replace(offer.id()) {
                self.by_offer.remove(&earlier);
            }
            self.by_offer.insert(offer.id(), id);
        }
    }

    /// Forgets the requests that a committed accept of these offers has spent.
    pub(super) fn note_accepted(&mut self, offers: &[OfferId]) {
        for id in offers
            .iter()
            .filter_map(|offer| self.by_offer.remove(offer))
        {
            self.open.remove(&id);
        }
    }

    /// Withdraws the requests in every role but these. The next round rescinds their offers.
    pub(super) fn keep_only(&mut self, roles: &[Role]) {
        let roles: HashSet<_> = roles.iter().collect();
        for (id, _) in self.open.extract_if(|_, it| !roles.contains(&it.role)) {
            self.allocator.withdraw(id);
        }
        self.by_offer.retain(|_, id| self.open.contains_key(id));
    }

    pub(super) fn withdraw_all(&mut self) {
        self.keep_only(&[]);
    }
}

fn read(
    entry: &wire::Request,
    info: &FrameworkInfo,
    allocator: &Allocator,
) -> Result<Request, String> {
    let given = read_resources(&entry.resources)?;
    let (role, rank) = (role_of(&given, info)?, Rank::of(info)?);
    let (mut shape, mut ports) = (Resources::new(), 0_u32);
    for resource in given.unallocated().iter() {
        match resource.value() {
            // The allocator picks the ports, so only their number counts.
            Value::Ranges(ranges) if resource.name() == "ports" => {
                ports = ports.saturating_add(ranges.count().try_into().unwrap_or(u32::MAX));
            }
            _ => shape += &resource.into(),
        }
    }
    let mut request = Request::new(role, shape)
        .with_ports(ports)
        .with_priority(rank.priority)
        .with_preemptible(rank.is_preemptible);
    if let Some(name) = entry.agent_id.as_ref().map(|id| &id.value) {
        let agent = allocator
            .find_agent(name)
            .and_then(|id| allocator.agent(id));
        let agent = agent.ok_or_else(|| format!("agent {name:?} is not registered"))?;
        let on_its_host = Constraint::equals(Subject::Hostname, agent.info().hostname());
        request = request.with_constraints([vec![on_its_host]]);
    }
    Ok(request)
}

/// The role that the resources are allocated to, or else the framework's only one.
fn role_of(given: &Resources, info: &FrameworkInfo) -> Result<Role, String> {
    let named = given.iter().filter_map(|it| it.allocation_role().cloned());
    let mut named: BTreeSet<_> = named.collect();
    match (named.pop_first(), &info.role, &info.roles[..]) {
        (Some(role), ..) if named.is_empty() => Ok(role),
        (None, Some(only), _) | (None, None, [only]) => read_role(only),
        _ => Err("its resources must name one role, in `allocation_info`".into()),
    }
}
