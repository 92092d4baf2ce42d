//! The `request` op, and the names that a file gives to requests.

use std::collections::HashMap;

use serde::Deserialize;

use super::constraints::Groups;
use super::error::Fault;
use super::refusals::Ground;
use super::values::{self, Bag};
use crate::framework_text::constraints;
use apportion::{Allocator, Part, Request, RequestId};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRequest {
    pub(super) id: String,
    pub(super) framework: String,
    role: String,
    resources: Bag,
    count: Option<u32>,
    #[serde(default)]
    ports: u32,
    #[serde(default)]
    constraints: Groups,
    #[serde(default)]
    priority: i32,
    #[serde(default)]
    preemptible: bool,
    #[serde(default)]
    gang: bool,
    same: Option<String>,
    apart: Option<String>,
    duration: Option<f64>,
    #[serde(default)]
    parts: Vec<PartFields>,
    min_count: Option<u32>,
    #[serde(default)]
    near: Vec<String>,
    group: Option<String>,
    joins: Option<String>,
    #[serde(default)]
    tolerates: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PartFields {
    resources: Bag,
    count: Option<u32>,
    #[serde(default)]
    ports: u32,
    #[serde(default)]
    constraints: Groups,
}

impl PartFields {
    fn part(&self) -> Result<Part, Fault> {
        Ok(Part::new(self.resources.get()?)
            .with_count(self.count.unwrap_or(1))
            .with_ports(self.ports)
            .with_constraints(constraints(self.constraints.text()?)?))
    }
}

impl NewRequest {
    pub(super) fn request(&self) -> Result<Request, Fault> {
        let groups = self.constraints.text()?;
        let mut request = Request::new(self.role.parse()?, self.resources.get()?)
            .with_count(self.count.unwrap_or(1))
            .with_ports(self.ports)
            .with_constraints(constraints(groups)?)
            .with_priority(self.priority)
            .with_preemptible(self.preemptible)
            .with_gang(self.gang)
            .with_parts(
                self.parts
                    .iter()
                    .map(PartFields::part)
                    .collect::<Result<Vec<_>, _>>()?,
            )
            .with_near(&self.near)
            .with_tolerations(&self.tolerates);
        if let Some(min_count) = self.min_count {
            request = request.with_min_count(min_count);
        }
        if let Some(group) = &self.group {
            request = request.in_group(group);
        }
        if let Some(gang) = &self.joins {
            request = request.in_gang(gang);
        }
        if let Some(seconds) = self.duration {
            request = request.with_duration(values::duration("duration", seconds)?);
        }
        if let Some(attribute) = &self.same {
            request = request.with_same(attribute);
        }
        if let Some(attribute) = &self.apart {
            request = request.with_apart(attribute);
        }
        Ok(request)
    }
}

/// A name stays bound after its request has ended, until another request takes it.
#[derive(Default)]
pub(super) struct Requests {
    last: HashMap<String, RequestId>,
    names: HashMap<RequestId, String>,
}

impl Requests {
    /// Refuses the name of a request that has not ended.
    pub(super) fn check_unused(&self, name: &str, allocator: &Allocator) -> Result<(), Fault> {
        match self.last.get(name) {
            Some(&id) if allocator.requests().any(|each| each.id() == id) => Err(Fault::on(
                Ground::AlreadyRegistered,
                format_args!("the request {name:?} has not ended"),
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn bind(&mut self, name: &str, id: RequestId) {
        self.last.insert(name.to_owned(), id);
        self.names.insert(id, name.to_owned());
    }

    pub(super) fn get(&self, name: &str) -> Result<RequestId, Fault> {
        let found = self.last.get(name).copied();
        found.ok_or_else(|| Fault::unknown("request", name))
    }

    pub(super) fn name(&self, id: RequestId) -> Option<&String> {
        self.names.get(&id)
    }
}
