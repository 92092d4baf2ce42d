//! What one framework, in one role, may have and will take.

use std::cell::RefCell;
use std::collections::HashMap;

use apportion::FrameworkCapability::{
    GpuResources, MultiRole, RegionAware, ReservationRefinement, RevocableResources,
    SharedResources,
};
use apportion::{
    AgentCapability, AgentInfo, AttributeValue, FrameworkCapability, Quantities, Resource,
    Resources, Role, Scalar, Subject, Value,
};
use regex::Regex;

use super::{Agent, Model};
use crate::calls::{Comparison, Description, Test};

/// A framework in a role, facing an agent.
#[derive(Clone, Copy)]
pub(crate) struct Seat<'a> {
    pub(crate) model: &'a Model,
    pub(crate) framework: &'a str,
    pub(crate) role: &'a Role,
    pub(crate) agent: &'a Agent,
}

impl Seat<'_> {
    fn description(&self) -> &Description {
        &self.model.frameworks[self.framework].description
    }

    pub(crate) fn has(&self, capability: FrameworkCapability) -> bool {
        self.description().capabilities.contains(&capability)
    }

    /// Whether the agent as a whole is only for frameworks with this capability.
    pub(crate) fn agent_needs(&self, capability: FrameworkCapability) -> bool {
        let (settings, agent) = (&self.model.settings, self.agent);
        match capability {
            GpuResources => settings.filter_gpus && agent.total.scalar("gpus") > Scalar::ZERO,
            RegionAware => (agent.info.domain())
                .is_some_and(|domain| Some(domain.region()) != settings.region.as_deref()),
            _ => false,
        }
    }

    pub(crate) fn misses(&self, capability: AgentCapability) -> bool {
        let is_needed = match capability {
            AgentCapability::MultiRole => self.has(MultiRole),
            AgentCapability::HierarchicalRole => self.role.as_str().contains('/'),
            _ => false,
        };
        is_needed && !self.agent.info.has(capability)
    }

    pub(crate) fn meets_constraints(&self) -> bool {
        let passes_all =
            |group: &Vec<Test>| group.iter().all(|it| passes(it, &self.agent.info, false));
        let groups = self.description().constraints.get(self.role);
        groups.is_none_or(|groups| groups.iter().any(passes_all))
    }

    /// The agent's taints that the framework does not tolerate.
    pub(crate) fn untolerated(&self) -> impl Iterator<Item = &str> {
        let taints = self.agent.info.taints();
        taints.filter(|taint| !self.description().tolerations.contains(taint))
    }

    pub(crate) fn passes_gates(&self) -> bool {
        let lacks = |&each: &FrameworkCapability| !self.has(each) && self.agent_needs(each);
        !FrameworkCapability::ALL.iter().any(lacks)
            && !AgentCapability::ALL.iter().any(|&each| self.misses(each))
            && self.untolerated().next().is_none()
            && self.meets_constraints()
    }

    pub(crate) fn entry_needs(entry: &Resource, capability: FrameworkCapability) -> bool {
        match capability {
            SharedResources => entry.is_shared(),
            RevocableResources => entry.is_revocable(),
            ReservationRefinement => entry.reservations().len() > 1,
            _ => false,
        }
    }

    pub(crate) fn view(&self, free: &Resources) -> Resources {
        free.filter(|entry| {
            let lacks = |&each: &_| Self::entry_needs(entry, each) && !self.has(each);
            (entry.reservation_role()).is_none_or(|owner| self.role.is_within(owner))
                && !FrameworkCapability::ALL.iter().any(lacks)
        })
    }

    /// Thousandths of one name. Ranges and sets count their elements.
    pub(crate) fn amount(bag: &Resources, name: &str) -> i64 {
        let entries = bag.iter().filter(|entry| entry.name() == name);
        entries.map(|entry| size(entry.value())).sum()
    }

    pub(crate) fn is_enough(&self, bag: &Resources) -> bool {
        let own = self.description().minimums.get(self.role);
        let alternatives = own.unwrap_or(&self.model.settings.minimum);
        let is_met = |it: &Quantities| {
            it.iter()
                .all(|(name, least)| Self::amount(bag, name) >= least.millis())
        };
        !bag.is_empty() && (alternatives.is_empty() || alternatives.iter().any(is_met))
    }

    pub(crate) fn accepts(&self, bag: &Resources) -> bool {
        let is_filtered = self.agent.filters.iter().any(|filter| {
            (&*filter.framework, &filter.role) == (self.framework, self.role)
                && filter.refused.contains(bag)
        });
        !is_filtered && self.is_enough(bag)
    }
}

fn size(value: &Value) -> i64 {
    match value {
        Value::Scalar(amount) => amount.millis(),
        Value::Ranges(ranges) => 1000 * ranges.iter().flatten().count() as i64,
        Value::Set(items) => 1000 * items.iter().count() as i64,
        other => panic!("{other} is of a new kind"),
    }
}

pub(super) fn passes(test: &Test, info: &AgentInfo, compares_numbers: bool) -> bool {
    let number;
    let text = match &test.subject {
        Subject::Attribute(name) => match info.attributes().first(name) {
            Some(AttributeValue::Text(text)) => Some(&**text),
            Some(value) if compares_numbers => {
                number = value.to_string();
                Some(&*number)
            }
            Some(_) if matches!(test.comparison, Comparison::Exists) => Some(""),
            Some(_) => return true,
            None => None,
        },
        Subject::Region => info.domain().map(|domain| domain.region()),
        Subject::Zone => info.domain().map(|domain| domain.zone()),
        _ => Some(info.hostname()),
    };
    let holds = text.is_some_and(|text| match &test.comparison {
        Comparison::Exists => true,
        Comparison::Equals(wanted) => text == wanted,
        Comparison::OneOf(texts) => texts.contains(&text),
        Comparison::GreaterThan(bound) => text.parse().is_ok_and(|number: i64| number > *bound),
        Comparison::Matches(pattern) => matches_whole(pattern, text),
    });
    holds != test.negated
}

fn matches_whole(pattern: &str, text: &str) -> bool {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        let compile = || Regex::new(&format!("^(?:{pattern})$")).unwrap();
        (compiled.entry(pattern.to_owned()).or_insert_with(compile)).is_match(text)
    })
}
