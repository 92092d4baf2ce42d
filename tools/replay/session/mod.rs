//! One allocator, its clock, and the calls that a scenario's ops make on it.

mod answers;

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use super::answer::Answer;
use super::descriptions::{AgentUpdate, FrameworkDescription, FrameworkTask, NewAgent};
use super::error::Fault;
use super::explain::Question;
use super::ops::{NewQuota, Op, Window};
use super::requests::{NewRequest, Requests};
use super::rescinds::{self, RescindFields};
use super::rounds::{Expectation, Names, Rounds};
use super::tasks::Tasks;
use super::values;
use crate::framework_text::roles;
use apportion::{
    AgentId, Allocator, Batch, Config, Events, FrameworkId, Hold, HoldId, Quantities, Quota,
    Reason, Report, Unavailability,
};

const MAX_CLOCK: Duration = Duration::from_secs(10_000 * 365 * 24 * 3600);

pub(super) struct Session {
    allocator: Allocator,
    events: Events,
    began: Instant,
    clock: Duration,
    rounds: Rounds,
    requests: Requests,
    tasks: Tasks,
    /// The events of the line that ran last.
    seen: Batch,
}

impl Session {
    pub(super) fn new(config: Config, rounds: Rounds) -> Result<Self, Fault> {
        let began = Instant::now();
        let (allocator, events) = Allocator::new(config.wall_clock(began, SystemTime::UNIX_EPOCH))?;
        Ok(Self {
            allocator,
            events,
            began,
            clock: Duration::ZERO,
            rounds,
            requests: Requests::default(),
            tasks: Tasks::default(),
            seen: Batch::default(),
        })
    }

    pub(super) fn apply(&mut self, op: &Op) -> Result<Answer, Fault> {
        match op {
            Op::Allocate(expectation) => self.allocate(expectation),
            Op::Explain(question) => self.explain(question),
            op => {
                // A call that is refused can still have ended offers.
                let outcome = self.call(op);
                self.seen = self.events.try_recv()?;
                outcome.map(|()| Answer::default())
            }
        }
    }

    pub(super) fn forget_events(&mut self) {
        self.seen = Batch::default();
    }

    pub(super) fn check_rescinds(&self, expected: &[RescindFields]) -> Result<(), Fault> {
        rescinds::check(expected, &self.seen, &self.rounds)
    }

    fn call(&mut self, op: &Op) -> Result<(), Fault> {
        let allocator = &self.allocator;
        match op {
            Op::AddAgent(agent) => self.add_agent(agent)?,
            Op::UpdateAgent(update) => self.update_agent(update)?,
            Op::DeactivateAgent { id } => _ = allocator.deactivate_agent(self.agent(id)?)?,
            Op::ActivateAgent { id } => _ = allocator.activate_agent(self.agent(id)?)?,
            Op::RemoveAgent { id } => self
                .tasks
                .end(allocator.remove_agent(self.agent(id)?)?.ended()),
            Op::AddFramework(description) => self.add_framework(description)?,
            Op::UpdateFramework(description) => self.update_framework(description)?,
            Op::DeactivateFramework { id } => {
                allocator.deactivate_framework(self.framework(id)?)?
            }
            Op::ActivateFramework { id } => allocator.activate_framework(self.framework(id)?)?,
            Op::RemoveFramework { id } => {
                self.tasks
                    .end(&allocator.remove_framework(self.framework(id)?)?);
            }
            Op::Suppress(line) => {
                allocator.suppress(self.framework(&line.framework)?, &roles(&line.roles)?)?;
            }
            Op::Revive(line) => {
                allocator.revive(self.framework(&line.framework)?, &roles(&line.roles)?)?;
            }
            Op::SetWeight { role, weight } => allocator.set_weights([(role.parse()?, *weight)])?,
            Op::SetQuota(quota) => self.set_quota(quota)?,
            Op::SetWhitelist { hostnames } => {
                let hostnames: Option<Vec<&str>> = hostnames
                    .as_ref()
                    .map(|all| all.iter().map(String::as_str).collect());
                allocator.set_whitelist(hostnames.as_deref());
            }
            Op::Operate(line) => self.operate(line)?,
            Op::Request(line) => self.request(line)?,
            Op::Withdraw { request } => _ = allocator.withdraw(self.requests.get(request)?),
            Op::Decline {
                offer,
                refuse_seconds,
            } => self.decline(offer, *refuse_seconds)?,
            Op::Accept(acceptance) => self.accept(acceptance)?,
            Op::AcceptAll(acceptance) => self.accept_all(acceptance)?,
            Op::Finish { task } => _ = allocator.release(self.tasks.finish(task)?),
            Op::Advance { seconds } => self.advance(*seconds)?,
            Op::SetUnavailability(window) => self.set_unavailability(window)?,
            Op::AnswerInverse(reply) => self.answer_inverse(reply)?,
            _ => return Err(Fault::malformed("a scenario has only one `config`")),
        }
        Ok(())
    }

    fn now(&self) -> Instant {
        self.began + self.clock
    }

    fn agent(&self, name: &str) -> Result<AgentId, Fault> {
        let found = self.allocator.find_agent(name);
        found.ok_or_else(|| Fault::unknown("agent", name))
    }

    fn framework(&self, name: &str) -> Result<FrameworkId, Fault> {
        let is_added = |id: &FrameworkId| {
            let framework = self.allocator.framework(*id);
            framework.is_some_and(|framework| framework.spec().is_some())
        };
        let found = self.allocator.find_framework(name).filter(is_added);
        found.ok_or_else(|| Fault::unknown("framework", name))
    }

    fn allocate(&mut self, expectation: &Expectation) -> Result<Answer, Fault> {
        let round = self.allocator.run_round(self.now()).number;
        self.seen = self.events.try_recv()?;
        let names = Names {
            allocator: &self.allocator,
            requests: &self.requests,
            tasks: &self.tasks,
        };
        let seconds = self.clock.as_secs_f64();
        let heading = format_args!("round {round} at {seconds} s");
        self.rounds.check(expectation, names, &self.seen, heading)
    }

    fn request(&mut self, line: &NewRequest) -> Result<(), Fault> {
        let (request, framework) = (line.request()?, self.framework(&line.framework)?);
        self.requests.check_unused(&line.id, &self.allocator)?;
        let id = self.allocator.request(framework, request, self.now())?;
        self.requests.bind(&line.id, id);
        Ok(())
    }

    fn explain(&self, question: &Question) -> Result<Answer, Fault> {
        let (allocator, now) = (&self.allocator, self.now());
        let agent = || {
            question
                .agent
                .as_ref()
                .map(|name| self.agent(name))
                .transpose()
        };
        let explanation = match (&question.framework, &question.request) {
            (Some(name), None) => allocator.explain(self.framework(name)?, agent()?, now),
            (None, Some(name)) => {
                allocator.explain_request(self.requests.get(name)?, agent()?, now)
            }
            _ => {
                return Err(Fault::malformed(
                    "explain needs either a `framework` or a `request`",
                ));
            }
        };
        let explanation = explanation?;
        let start = explanation.expected_start.map(|start| start - self.began);
        question.check(&explanation.findings, start, |reason| self.sentence(reason))
    }

    /// A reason in words, with the scenario's own names for its tasks and its request.
    fn sentence(&self, reason: &Reason) -> String {
        let task_name = |task: &HoldId| Some((task.to_string(), self.tasks.name(*task)?));
        let names: HashMap<String, &String> = match reason {
            Reason::Evicting { tasks, .. } => tasks.iter().filter_map(task_name).collect(),
            Reason::Protected { task, .. } | Reason::NotEnded { task, .. } => {
                task_name(task).into_iter().collect()
            }
            Reason::Earmarked { request, .. } => self
                .requests
                .name(*request)
                .map(|name| (request.to_string(), name))
                .into_iter()
                .collect(),
            _ => HashMap::new(),
        };
        let rename = |word: &str| {
            let id = word.trim_end_matches([' ', ',', ':']);
            names
                .get(id)
                .map_or(word.to_owned(), |name| word.replacen(id, name, 1))
        };
        reason
            .to_string()
            .split_inclusive(' ')
            .map(rename)
            .collect()
    }

    fn advance(&mut self, seconds: f64) -> Result<(), Fault> {
        let clock = self
            .clock
            .checked_add(values::duration("seconds", seconds)?);
        self.clock = (clock.filter(|clock| *clock <= MAX_CLOCK))
            .ok_or_else(|| Fault::refused("the clock cannot pass 10,000 years"))?;
        Ok(())
    }

    fn add_agent(&mut self, agent: &NewAgent) -> Result<(), Fault> {
        let names = agent.used.iter().map(|used| &used.task);
        self.tasks.check_unused(names.clone())?;
        let registration = self.allocator.add_agent(&agent.spec(self.began)?)?;
        for (name, &hold) in names.zip(registration.holds()) {
            self.tasks.begin(name, hold);
        }
        Ok(())
    }

    fn update_agent(&self, update: &AgentUpdate) -> Result<(), Fault> {
        let agent = self.allocator.agent(self.agent(&update.id)?);
        let agent = agent.ok_or_else(|| Fault::unknown("agent", &update.id))?;
        let info = update.info(agent.info())?;
        if let Some(total) = &update.resources {
            let epoch = agent.version().epoch();
            let report = Report::new(epoch, agent.last_report() + 1, total.get()?)
                .with_processed(agent.last_operation());
            self.allocator.report(agent.id(), &report)?;
        }
        self.allocator.describe_agent(agent.id(), info)?;
        Ok(())
    }

    fn set_unavailability(&self, line: &Window) -> Result<(), Fault> {
        let duration = line.duration.map(|each| values::duration("duration", each));
        let window = match (line.start, duration.transpose()?) {
            (None, None) => None,
            (None, Some(_)) => return Err(Fault::malformed("a `duration` needs a `start`")),
            (Some(start), _) if start.abs() * 1e9 >= i64::MAX as f64 => {
                return Err(Fault::refused("`start` is more than 292 years from 1970"));
            }
            (Some(start), duration) => {
                Some(Unavailability::new((start * 1e9).round() as i64, duration))
            }
        };
        (self.allocator).set_unavailability(self.agent(&line.agent)?, window)?;
        Ok(())
    }

    fn add_framework(&self, description: &FrameworkDescription) -> Result<(), Fault> {
        for used in description.used.iter().flatten() {
            self.check_reported(&description.id, used)?;
        }
        self.allocator.add_framework(description.spec()?)?;
        Ok(())
    }

    /// The allocator books what the agents reported, so a framework's own list can only repeat it.
    fn check_reported(&self, framework: &str, used: &FrameworkTask) -> Result<(), Fault> {
        let agent = self.allocator.find_agent(&used.agent);
        // As in Mesos, usage on an unknown agent waits for that agent to bring it.
        let Some(agent) = agent.and_then(|agent| self.allocator.agent(agent)) else {
            return Ok(());
        };
        let resources = used.resources.get()?;
        let is_same = |hold: &Hold| {
            hold.name() == Some(&used.task)
                && hold.framework_name() == framework
                && hold.role().as_str() == used.role
                && *hold.resources() == resources
        };
        if agent.holds().iter().any(is_same) {
            return Ok(());
        }
        Err(Fault::refused(format_args!(
            "agent {:?} runs no task {:?} with this framework, role and resources",
            used.agent, used.task
        )))
    }

    fn update_framework(&self, description: &FrameworkDescription) -> Result<(), Fault> {
        if description.active.is_some() || description.used.is_some() {
            let cause = "unknown field: only add_framework has `active` and `used`";
            return Err(Fault::malformed(cause));
        }
        let spec = description.spec()?;
        Ok((self.allocator).update_framework(self.framework(&description.id)?, spec)?)
    }

    fn set_quota(&self, line: &NewQuota) -> Result<(), Fault> {
        let quota = Quota::default()
            .with_guarantees(Quantities::parse_distinct(&line.guarantees)?)
            .with_limits(Quantities::parse_distinct(&line.limits)?);
        let change = [(line.role.parse()?, quota)];
        Ok(match line.force {
            Some(false) => self.allocator.set_quotas(change),
            None | Some(true) => self.allocator.force_quotas(change),
        }?)
    }
}
