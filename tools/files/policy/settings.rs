//! The table `[allocator]`, and how it becomes a [`Config`].

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::values::{Amounts, Number, Parsed, Time, Word};
use apportion::{AgentOrder, Config, Domain, Placement, Role};

type Setting<T> = Option<Spanned<T>>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Settings {
    agent_order: Setting<Word<Order>>,
    allocation_interval: Setting<Time>,
    allowed_roles: Setting<Vec<Role>>,
    back_off: Setting<Time>,
    domain: Setting<DomainFields>,
    excluded_from_fair_sharing: Setting<Vec<String>>,
    filter_gpu_resources: Setting<bool>,
    max_backlog: Setting<usize>,
    min_allocatable: Setting<Vec<Amounts>>,
    min_run_time: Setting<Time>,
    offer_timeout: Setting<Time>,
    placement: Setting<Parsed<Placement>>,
    recovery_factor: Setting<Number>,
    recovery_timeout: Setting<Time>,
    require_agent_domain: Setting<bool>,
    save_up_after: Setting<Time>,
    share_half_life: Setting<Time>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Shuffled,
    ByName,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a region and a zone")]
struct DomainFields {
    region: String,
    zone: String,
}

/// One setting that the file gives: where it stands, and how to set it.
pub(super) type Change<'a> = (Range<usize>, Box<dyn Fn(Config) -> Config + 'a>);

fn change<T: Clone>(setting: &Setting<T>, set: fn(Config, T) -> Config) -> Option<Change<'_>> {
    let value = setting.as_ref()?;
    Some((
        value.span(),
        Box::new(move |config| set(config, value.get_ref().clone())),
    ))
}

impl Settings {
    pub(super) fn placement(&self) -> Option<Placement> {
        self.placement.as_ref().map(|given| given.get_ref().0)
    }

    /// The settings that are given. One that needs another comes after it.
    pub(super) fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        let changes = [
            change(&self.agent_order, |config, Word(order)| {
                config.agent_order(match order {
                    Order::Shuffled => AgentOrder::Shuffled,
                    Order::ByName => AgentOrder::ByName,
                })
            }),
            change(&self.allocation_interval, |config, Time(time)| {
                config.allocation_interval(time)
            }),
            change(&self.allowed_roles, Config::allowed_roles),
            change(&self.back_off, |config, Time(time)| config.back_off(time)),
            change(&self.domain, |config, given| {
                config.domain(Domain::new(&given.region, &given.zone))
            }),
            change(
                &self.excluded_from_fair_sharing,
                Config::excluded_from_fair_sharing,
            ),
            change(&self.filter_gpu_resources, Config::filter_gpu_resources),
            change(&self.max_backlog, Config::max_backlog),
            change(&self.min_allocatable, |config, all| {
                config.min_allocatable(all.into_iter().map(|each| each.0))
            }),
            change(&self.min_run_time, |config, Time(time)| {
                config.min_run_time(time)
            }),
            change(&self.offer_timeout, |config, Time(time)| {
                config.offer_timeout(time)
            }),
            change(&self.placement, |config, Parsed(placement)| {
                config.placement(placement)
            }),
            change(&self.recovery_factor, |config, Number(factor)| {
                config.recovery_factor(factor)
            }),
            change(&self.recovery_timeout, |config, Time(time)| {
                config.recovery_timeout(time)
            }),
            change(&self.require_agent_domain, Config::require_agent_domain),
            change(&self.save_up_after, |config, Time(time)| {
                config.save_up_after(time)
            }),
            change(&self.share_half_life, |config, Time(time)| {
                config.share_half_life(time)
            }),
        ];
        changes.into_iter().flatten()
    }
}
