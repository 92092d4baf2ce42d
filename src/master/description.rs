//! A framework's description: checked, and split into the allocator's part and the master's.

use std::sync::Arc;
use std::time::Duration;

use super::json::Object;
use super::wire::framework::{AttributeConstraint, Info, Pattern, Selector, Subscribe, Text};
use super::wire::{Quotable, quantities};
use crate::limits::MAX_NAME_BYTES;
use crate::{Constraint, FrameworkCapability, FrameworkSpec, ReservationForm, Role, Subject};

const PARTITION_AWARE: &str = "PARTITION_AWARE";
/// The capabilities that mean nothing to the allocator.
const OTHER_CAPABILITIES: [&str; 2] = [PARTITION_AWARE, "TASK_KILLING_STATE"];
/// Mesos counts nanoseconds in 63 bits.
const MAX_TIMEOUT: Duration = Duration::from_nanos(i64::MAX as u64);

pub(super) struct Description {
    pub(super) spec: FrameworkSpec,
    pub(super) info: Info,
    pub(super) failover_timeout: Duration,
}

impl Description {
    pub(super) fn new(id: &str, call: Subscribe) -> Result<Arc<Self>, String> {
        let info = &call.framework_info;
        if info.name.len().max(info.user.len()) > MAX_NAME_BYTES {
            return Err(format!(
                "a name or user may have at most {MAX_NAME_BYTES} bytes"
            ));
        }
        let seconds = info.failover_timeout.map_or(0.0, |Quotable(given)| given);
        let timeout = Duration::try_from_secs_f64(if seconds < 0.0 { 0.0 } else { seconds });
        let timeout = timeout.ok().filter(|timeout| *timeout <= MAX_TIMEOUT);
        Ok(Arc::new(Self {
            spec: spec(id, &call)?,
            failover_timeout: timeout.ok_or("failover_timeout must be a time below 292 years")?,
            info: call.framework_info,
        }))
    }

    pub(super) fn is_multi_role(&self) -> bool {
        self.spec.has(FrameworkCapability::MultiRole)
    }

    pub(super) fn is_partition_aware(&self) -> bool {
        self.info.capabilities().any(|name| name == PARTITION_AWARE)
    }

    pub(super) fn reservation_form(&self) -> ReservationForm {
        if self.spec.has(FrameworkCapability::ReservationRefinement) {
            ReservationForm::Stack
        } else {
            ReservationForm::Legacy
        }
    }

    /// The fields that `/state` and a `FrameworkInfo` spell alike.
    pub(super) fn write(&self, out: &mut Object<'_>) {
        let (info, roles) = (&self.info, self.spec.roles());
        out.field("user", &info.user);
        out.field("name", &info.name);
        out.field("failover_timeout", self.failover_timeout.as_secs_f64());
        out.field("checkpoint", info.checkpoints());
        out.optional("hostname", info.hostname.as_ref());
        out.optional("principal", info.principal.as_ref());
        out.optional("webui_url", info.webui_url.as_ref());
        if self.is_multi_role() {
            out.optional("roles", Some(roles).filter(|roles| !roles.is_empty()));
        } else {
            out.optional("role", roles.first());
        }
    }
}

impl Info {
    /// Those that Mesos has a name for.
    pub(super) fn capabilities(&self) -> impl Iterator<Item = &str> {
        let names = self.capabilities.iter();
        let names = names.filter_map(|capability| capability.r#type.as_deref());
        names.filter(|name| {
            OTHER_CAPABILITIES.contains(name) || name.parse::<FrameworkCapability>().is_ok()
        })
    }

    pub(super) fn checkpoints(&self) -> bool {
        self.checkpoint.is_some_and(|Quotable(given)| given)
    }
}

fn role(name: &str) -> Result<Role, String> {
    Role::new(name).map_err(|error| error.to_string())
}

pub(super) fn roles(names: &[String]) -> Result<Vec<Role>, String> {
    names.iter().map(|name| role(name)).collect()
}

fn spec(id: &str, call: &Subscribe) -> Result<FrameworkSpec, String> {
    let info = &call.framework_info;
    let capabilities = info.capabilities().filter_map(|name| name.parse().ok());
    let capabilities: Vec<FrameworkCapability> = capabilities.collect();
    let subscribed = match (
        capabilities.contains(&FrameworkCapability::MultiRole),
        &info.role,
    ) {
        (true, None) => roles(&info.roles)?,
        (true, Some(_)) => return Err("with MULTI_ROLE, set `roles` and not `role`".into()),
        (false, only) if info.roles.is_empty() => vec![role(only.as_deref().unwrap_or("*"))?],
        (false, _) => return Err("`roles` needs the capability MULTI_ROLE".into()),
    };
    let mut spec = FrameworkSpec::new(id, subscribed)
        .with_capabilities(capabilities)
        .with_suppressed(roles(&call.suppressed_roles)?);
    if let Some(principal) = &info.principal {
        spec = spec.with_principal(principal);
    }
    for (name, filters) in info.offer_filters.iter().flatten() {
        if let Some(minimums) = &filters.min_allocatable_resources {
            let each = minimums.quantities.iter();
            let alternatives = each.map(|minimum| quantities(&minimum.quantities));
            spec = spec.with_min_allocatable(role(name)?, alternatives);
        }
    }
    let constraints = call.offer_constraints.iter();
    for (name, of_role) in constraints.flat_map(|all| all.role_constraints.iter().flatten()) {
        let groups = of_role.groups.iter();
        let groups =
            groups.map(|group| group.attribute_constraints.iter().map(constraint).collect());
        spec = spec.with_constraints(role(name)?, groups.collect::<Result<Vec<_>, _>>()?);
    }
    Ok(spec)
}

fn subject(selector: &Selector) -> Result<Subject, String> {
    match (
        selector.pseudoattribute_type.as_deref(),
        &selector.attribute_name,
    ) {
        (Some("HOSTNAME"), None) => Ok(Subject::Hostname),
        (Some("REGION"), None) => Ok(Subject::Region),
        (Some("ZONE"), None) => Ok(Subject::Zone),
        (None, Some(name)) => Ok(Subject::Attribute(name.clone())),
        _ => Err("a selector needs one attribute_name, or one known pseudoattribute_type".into()),
    }
}

fn constraint(given: &AttributeConstraint) -> Result<Constraint, String> {
    let (subject, test) = (subject(&given.selector)?, &given.predicate);
    let exists = |_| Ok(Constraint::exists(subject.clone()));
    let equals = |text: &Text| Ok(Constraint::equals(subject.clone(), &text.value));
    let matches = |text: &Pattern| Constraint::matches(subject.clone(), &text.regex);
    let tests = [
        (test.exists.map(exists), false),
        (test.not_exists.map(exists), true),
        (test.text_equals.as_ref().map(equals), false),
        (test.text_not_equals.as_ref().map(equals), true),
        (test.text_matches.as_ref().map(matches), false),
        (test.text_not_matches.as_ref().map(matches), true),
    ];
    let mut set = tests
        .into_iter()
        .filter_map(|(test, is_negated)| Some((test?, is_negated)));
    match (set.next(), set.next()) {
        (Some((Ok(test), true)), None) => Ok(test.negated()),
        (Some((test, _)), None) => test.map_err(|error| error.to_string()),
        _ => Err("a predicate needs exactly one test".into()),
    }
}
