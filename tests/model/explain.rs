//! `explain` must agree with the round that follows it, and say only what is true.

use std::collections::{BTreeMap, BTreeSet};

use apportion::{Config, Finding, Halt, Reason, Resource, Role};

use crate::agreement::{BUSY, QUOTA, step};
use crate::calls::{Call, Outcome};
use crate::generate::Generator;
use crate::real::Real;
use crate::rules::{Books, Model, Seat};
use crate::seeds;

/// One framework and one agent, around a round.
struct Case<'a> {
    before: &'a Model,
    after: &'a Model,
    round: &'a Outcome,
    framework: &'a str,
    agent: &'a str,
}

impl Case<'_> {
    fn is_offered(&self, framework: &str, role: &Role) -> bool {
        let key = (self.agent.to_owned(), framework.to_owned(), role.clone());
        self.round.offers.contains_key(&key)
    }

    fn is_true(&self, finding: &Finding) -> bool {
        let framework = &self.before.frameworks[self.framework];
        let roles = &framework.description.roles;
        let is_offered = roles.iter().any(|it| self.is_offered(self.framework, it));
        if is_offered != (finding.reason == Reason::NextRound) {
            return false;
        }
        match (&finding.reason, &finding.role) {
            (Reason::Halted(Halt::Paused), None) => self.before.paused,
            (Reason::Inactive, None) => !framework.active,
            (Reason::NoRoles, None) => roles.is_empty(),
            (Reason::Suppressed, None) => framework.description.suppressed.len() == roles.len(),
            (reason, Some(role)) => framework.is_listed(role) && self.is_true_in(role, reason),
            _ => false,
        }
    }

    fn is_true_in(&self, role: &Role, reason: &Reason) -> bool {
        let (model, agent) = (self.before, &self.before.agents[self.agent]);
        let seat = Seat {
            model,
            framework: self.framework,
            role,
            agent,
        };
        let (view, unused) = (seat.view(&agent.free()), agent.unused());
        let would_take = seat.passes_gates() && seat.accepts(&view);
        let is_too_small = !seat.is_enough(&view);
        match reason {
            Reason::NextRound => self.is_offered(self.framework, role),
            Reason::Behind {
                framework, role, ..
            } => would_take && self.is_offered(framework, role),
            Reason::Offered {
                framework,
                role,
                held_for,
                ..
            } => (agent.offers.iter()).any(|it| {
                (&it.framework, &it.role, it.since + *held_for) == (framework, role, model.now)
            }),
            Reason::Filtered { remaining, .. } => agent.filters.iter().any(|it| {
                (&*it.framework, &it.role, it.until)
                    == (self.framework, role, model.now + *remaining)
            }),
            Reason::HeldBack { roles, .. } => {
                let books = Books::of(model);
                let is_waiting = |it: &Role| !model.unassigned(&books, it).is_empty();
                would_take && !roles.is_empty() && roles.iter().all(is_waiting)
            }
            Reason::QuotaLimit(limited) => {
                // A limit is named before offers and filters, which will pass.
                let view = seat.view(&unused);
                let plain = view.filter(Resource::is_plain);
                let cuts =
                    |it: &Model| it.limits(&Books::of(it), role).chop_as_limits(&plain) != plain;
                seat.is_enough(&view)
                    && role.is_within(limited)
                    && !model.quotas[limited].limits().is_empty()
                    && (cuts(model) || cuts(self.after))
            }
            Reason::Reserved(owner) => {
                is_too_small
                    && !role.is_within(owner)
                    && unused.iter().any(|it| it.reservation_role() == Some(owner))
            }
            Reason::BelowMinimum => is_too_small && !seat.is_enough(&seat.view(&unused)),
            Reason::Short {
                resource,
                wanted,
                free,
                ..
            } => {
                !seat.is_enough(&seat.view(&unused))
                    && seat.is_enough(&seat.view(&agent.total))
                    && free < wanted
                    && free.millis() == Seat::amount(&seat.view(&unused), resource)
            }
            Reason::InUse => unused.is_empty(),
            Reason::FrameworkLacks(capability) => {
                let hides = unused.iter().any(|it| Seat::entry_needs(&it, *capability));
                !seat.has(*capability) && (seat.agent_needs(*capability) || hides && is_too_small)
            }
            Reason::AgentLacks(capability) => seat.misses(*capability),
            Reason::Constraint(_) => !seat.meets_constraints(),
            Reason::Taint(taint) => seat.untolerated().any(|it| it == taint),
            Reason::NotWhitelisted => !model.is_whitelisted(agent),
            Reason::AgentDeactivated => !agent.active,
            _ => false,
        }
    }
}

/// What `explain` says of each agent, once its count for the cluster is seen to add those up.
fn ask(real: &Real, model: &Model, framework: &str) -> Vec<Finding> {
    let agents = model.agents.keys();
    let findings: Vec<_> = (agents.flat_map(|it| real.explain(framework, Some(it)))).collect();
    assert!(
        findings
            .iter()
            .map(|it| &it.example)
            .eq(model.agents.keys())
    );
    let mut counts = BTreeMap::new();
    for finding in &findings {
        *counts.entry(finding.reason.kind()).or_insert(0) += 1;
    }
    let whole = real.explain(framework, None);
    let summed = whole.iter().map(|it| (it.reason.kind(), it.agents));
    assert_eq!(summed.collect::<BTreeMap<_, _>>(), counts);
    findings
}

#[test]
fn explain_agrees_with_the_next_round_and_with_the_state() {
    let mut kinds = BTreeSet::new();
    seeds::for_each(1, |seed| {
        let mut generator = Generator::new(seed, [BUSY, QUOTA][seed as usize % 2]);
        let mut model = Model::new(generator.dice.settings(), true);
        let config = Config::default().seed(seed).threads(1);
        let mut reals = [Real::new(&model.settings, config)];
        let mut turn = 0;
        generator.play(&mut model, |model, call| {
            if !matches!(call, Call::Round) || model.frameworks.is_empty() {
                step(model, &mut reals, call);
                return;
            }
            turn += 1;
            let before = model.clone();
            let framework = before.frameworks.keys().cycle().nth(turn).unwrap();
            let findings = ask(&reals[0], model, framework);
            let round = step(model, &mut reals, call);
            // A round first ends the offers that have timed out, which `explain` does not foresee.
            for finding in findings.iter().filter(|_| round.rescinded.is_empty()) {
                let case = Case {
                    before: &before,
                    after: model,
                    round: &round,
                    framework,
                    agent: &finding.example,
                };
                let agent = &before.agents[case.agent];
                assert!(case.is_true(finding), "{framework}: {finding:?} {agent:?}");
                kinds.insert(finding.reason.kind());
            }
        });
    });
    assert!(kinds.len() == 19 || !seeds::are_many(), "only {kinds:?}");
}
