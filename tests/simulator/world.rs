//! The simulated world, and the steps that a seed takes through it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use apportion::{AgentOrder, Allocator, Claim, Config, Events, Offer, Placement};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::books::Books;
use crate::launches::Launch;
use crate::machine::Machine;
use crate::network::{Message, Network};
use crate::workload::Answer;
use crate::{calm, rounds};

pub(crate) type Random = rand_chacha::ChaCha8Rng;

/// The role that each framework ends in.
pub(crate) const HOMES: [&str; 4] = ["a", "b", "c", "a"];
/// Subroles come before their parent.
pub(crate) const ROLES: [&str; 5] = ["a/x", "a/y", "a", "b", "c"];
const STEPS: usize = 240;

/// A fault in the simulated master, which the checks must notice.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Plant {
    ForgetUsage,
    LeakClaim,
    SwallowRescind,
    TrustStaleReport,
    SkipRevive,
    SkipDeactivation,
    LoseQuota,
    SkipWithdrawal,
    ForgetRank,
    ForgetDevices,
    HideOverrun,
    ShrinkPart,
    ShrinkMinimum,
    ForgetMinimum,
    OverlookElasticVictim,
    ForgetSame,
    ForgetApart,
    ForgetGroup,
    ForgetTaints,
    ForgetRecentUse,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) threads: usize,
    /// Whether lock-free calls land between a round's plan and its commit.
    pub(crate) interrupts_rounds: bool,
    pub(crate) plant: Option<Plant>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: 1,
            interrupts_rounds: true,
            plant: None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Outcome {
    /// Of every offer: its id, its framework and its resources.
    pub(crate) digest: u64,
    pub(crate) seen: BTreeMap<&'static str, u64>,
}

/// The settings that the seed picks, and the books need to know.
pub(crate) struct Limits {
    pub(crate) offer_timeout: Option<Duration>,
    pub(crate) unacknowledged: usize,
    pub(crate) backlog: usize,
    pub(crate) save_up_after: Duration,
    pub(crate) min_run_time: Duration,
    /// Whether frameworks make requests, and the chance that one suppresses when it does.
    pub(crate) asking: Option<f64>,
    /// The chance that a request declares a duration.
    pub(crate) declaring: f64,
    /// The chance of each further detail of a request, such as a part or a group.
    pub(crate) detailing: f64,
    /// The chance that an agent has taints, at first and whenever it is described anew.
    pub(crate) tainting: f64,
    pub(crate) share_half_life: Option<Duration>,
}

pub(crate) struct World {
    pub(crate) random: Random,
    /// When it began, which is the Unix epoch for maintenance.
    pub(crate) origin: Instant,
    pub(crate) now: Instant,
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    pub(crate) network: Network,
    pub(crate) machines: Vec<Machine>,
    /// Offers that their frameworks keep, to pool them with their next.
    kept: Vec<(usize, Offer)>,
    pub(crate) jobs: u64,
    /// Frameworks launch every copy as soon as they hear of it.
    pub(crate) is_calm: bool,

    pub(crate) term: u64,
    pub(crate) allocator: Allocator,
    pub(crate) events: Events,
    pub(crate) claims: Vec<(Claim, Answer)>,
    pub(crate) gang_claims: Vec<(Vec<Claim>, Launch)>,
    pub(crate) books: Books,
    pub(crate) round: Option<rounds::Running>,
    pub(crate) unread_offers: usize,

    pub(crate) digest: DefaultHasher,
    seen: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    /// It may wait for a round, so it cannot run inside one.
    Ledger,
}

/// How often each step is taken. Rounds come on top.
type Step = (u32, Needs, fn(&mut World));
const MIX: [Step; 17] = [
    (300, Needs::Nothing, World::deliver_some),
    (100, Needs::Nothing, World::read_events),
    (50, Needs::Nothing, World::resolve_claim),
    (30, Needs::Nothing, World::resolve_gang_claim),
    (70, Needs::Nothing, World::make_some_request),
    (8, Needs::Nothing, World::withdraw_some_request),
    (70, Needs::Nothing, World::hear_from_some_agent),
    (30, Needs::Nothing, World::resend_to_some_agent),
    (40, Needs::Nothing, World::finish_some_task),
    (25, Needs::Nothing, World::resize_some_agent),
    (40, Needs::Nothing, World::send_operation),
    (15, Needs::Nothing, World::disturb_some_agent),
    (5, Needs::Ledger, World::restart_or_remove_some_agent),
    (25, Needs::Ledger, World::change_some_framework),
    (10, Needs::Ledger, World::change_policy),
    (30, Needs::Ledger, World::pass_time),
    (3, Needs::Ledger, World::fail_over),
];

pub(crate) fn run(seed: u64, settings: Settings) -> Outcome {
    let shared = Arc::new_cyclic(|shared| Mutex::new(World::new(seed, settings, shared.clone())));
    let world = || shared.lock().unwrap();
    world().gather();
    for _ in 0..STEPS {
        if world().random.random_bool(0.12) {
            rounds::run(&shared);
        } else {
            world().step();
        }
    }
    calm::settle(&shared);
    let mut world = world();
    Outcome {
        digest: world.digest.finish(),
        seen: std::mem::take(&mut world.seen),
    }
}

impl World {
    fn new(seed: u64, settings: Settings, shared: Weak<Mutex<Self>>) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let limits = Limits {
            offer_timeout: random.random_bool(0.7).then_some(Duration::from_secs(3)),
            unacknowledged: *[2, 256].choose(&mut random).unwrap(),
            backlog: *[2, 1000, 1000].choose(&mut random).unwrap(),
            save_up_after: Duration::from_secs(*[0, 2, 60, 600].choose(&mut random).unwrap()),
            min_run_time: Duration::from_secs(*[0, 3, 600].choose(&mut random).unwrap()),
            declaring: *[0.0, 0.7, 1.0].choose(&mut random).unwrap(),
            detailing: *[0.0, 0.3, 0.6].choose(&mut random).unwrap(),
            tainting: *[0.0, 0.4].choose(&mut random).unwrap(),
            share_half_life: random
                .random_bool(0.25)
                .then(|| Duration::from_secs(*[10, 3600].choose(&mut random).unwrap())),
            asking: *[None, Some(0.0), Some(0.5), Some(1.0)]
                .choose(&mut random)
                .unwrap(),
        };
        let origin = Instant::now();
        let mut config = Config::default()
            .wall_clock(origin, SystemTime::UNIX_EPOCH)
            .seed(seed)
            .threads(settings.threads)
            .agents_per_job(random.random_range(1..4))
            .agent_order(if random.random() {
                AgentOrder::default()
            } else {
                AgentOrder::ByName
            })
            .placement(
                *[Placement::Pack, Placement::Spread, Placement::LeastStranded]
                    .choose(&mut random)
                    .unwrap(),
            )
            .save_up_after(limits.save_up_after)
            .min_run_time(limits.min_run_time)
            .min_allocatable([])
            .max_unacknowledged(Some(limits.unacknowledged))
            .max_backlog(limits.backlog)
            .before_commit(move || shared.upgrade().unwrap().lock().unwrap().interrupt_round());
        if let Some(timeout) = limits.offer_timeout {
            config = config.offer_timeout(timeout);
        }
        if let Some(half_life) = limits.share_half_life {
            config = config.share_half_life(half_life);
        }
        let (allocator, events) = Allocator::new(config).unwrap();
        Self {
            network: Network::faulty(&mut random),
            machines: (0..random.random_range(1..5))
                .map(|_| Machine::new(limits.tainting, &mut random))
                .collect(),
            origin,
            now: origin,
            kept: Vec::new(),
            jobs: 0,
            is_calm: false,
            term: 1,
            claims: Vec::new(),
            gang_claims: Vec::new(),
            books: Books::default(),
            round: None,
            unread_offers: 0,
            digest: DefaultHasher::new(),
            seen: BTreeMap::new(),
            random,
            settings,
            limits,
            allocator,
            events,
        }
    }

    /// Starts the agents' registrations, and has most frameworks register.
    pub(crate) fn gather(&mut self) {
        (0..self.machines.len()).for_each(|agent| self.hear_from(agent));
        for framework in 0..HOMES.len() {
            if self.random.random_bool(0.7) {
                let role = self.some_role();
                self.subscribe(framework, role);
            }
        }
    }

    pub(crate) fn note(&mut self, what: &'static str, count: usize) {
        if count > 0 {
            *self.seen.entry(what).or_default() += count as u64;
        }
    }

    pub(crate) fn has(&self, plant: Plant) -> bool {
        self.settings.plant == Some(plant)
    }

    pub(crate) fn some_agent(&mut self) -> usize {
        self.random.random_range(0..self.machines.len())
    }

    pub(crate) fn some_role(&mut self) -> &'static str {
        ROLES.into_iter().choose(&mut self.random).unwrap()
    }

    pub(crate) fn step(&mut self) {
        let in_round = self.round.is_some();
        let weight = |&(weight, needs, _): &Step| {
            if in_round && needs == Needs::Ledger {
                0
            } else {
                weight
            }
        };
        let mut ticket = self
            .random
            .random_range(0..MIX.iter().map(weight).sum::<u32>());
        let drawn = MIX.iter().find(|step| {
            ticket
                .checked_sub(weight(step))
                .map(|rest| ticket = rest)
                .is_none()
        });
        drawn.unwrap().2(self);
        self.audit();
    }

    pub(crate) fn audit(&self) {
        for (&agent, book) in &self.books.agents {
            self.books
                .compare(agent, &self.allocator.agent(book.id).unwrap());
        }
        self.audit_requests();
    }

    fn deliver_some(&mut self) {
        for _ in 0..self.random.random_range(1..8) {
            if !self.network.is_quiet() {
                self.deliver();
                self.audit();
            }
        }
    }

    pub(crate) fn deliver(&mut self) {
        match self.network.next(&mut self.random) {
            None => {}
            Some(Message::ToAgent(agent, epoch, order)) => {
                let reply = self.machines[agent].obey(epoch, order, &mut self.random);
                self.send_news(agent, reply);
            }
            Some(Message::FromAgent(agent, news)) => self.take_news(agent, news),
            Some(Message::ToFramework(framework, offer)) => self.consider(framework, offer),
            Some(Message::Copies(framework, offers)) => self.consider_copies(framework, &offers),
            Some(Message::LaunchAll(launch)) => self.take_launch(launch),
            Some(Message::FromFramework(answer)) => self.take_answer(answer),
            Some(Message::FromOperator(agent, change)) => self.take_operation(agent, &change),
        }
    }

    fn consider(&mut self, framework: usize, offer: Offer) {
        let careless = self.random.random_bool(0.05);
        let pairs = |(owner, kept): &mut (usize, Offer)| {
            *owner == framework && (careless || kept.agent() == offer.agent())
        };
        let mut offers = Vec::from_iter(self.kept.extract_if(.., pairs).map(|(_, kept)| kept));
        if offers.is_empty() && self.random.random_bool(0.25) {
            return self.kept.push((framework, offer));
        }
        offers.push(offer);
        let sender = if careless && self.random.random() {
            0
        } else {
            framework
        };
        self.network.send(Message::FromFramework(Answer::to(
            sender,
            &offers,
            &mut self.random,
        )));
    }

    fn pass_time(&mut self) {
        self.now += Duration::from_millis(self.random.random_range(0..3000));
    }
}
