//! Random requests, and the answers to their offers.

use apportion::{Resources, Subject};

use crate::calls::{Ask, Call, Comparison, Label, Part, Rank, Test};
use crate::dice::TAINTS;
use crate::generate::Generator;
use crate::rules::{Model, Offer};

/// How a run uses requests. Both are percentages.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Asking {
    /// The frameworks that suppress before each round.
    pub(crate) suppressing: u32,
    pub(crate) preemptible: u32,
}

const SHAPES: [&str; 14] = [
    "cpus:1",
    "cpus:1",
    "cpus:0.5;mem:128",
    "cpus:1;mem:256",
    "cpus:2;mem:256",
    "cpus:3",
    "cpus:4;mem:1024",
    "mem:512",
    "cpus:1;disk:150",
    "cpus:0.5;fpgas:1",
    "cpus:0.5;gpus:0.3",
    "gpus:0.6",
    "cpus:1;gpus:1",
    "gpus:2",
];

const FIRST_WITH_GPUS: usize = 10;

impl Generator {
    pub(crate) fn total_with_gpus(&mut self) -> Resources {
        let reserved = format!("gpus:1;gpus({}):1", self.dice.role()).replace("(*)", "");
        let gpus = self
            .dice
            .one_of(&["", "", "", "gpus:1", "gpus:3", &reserved]);
        &self.dice.total() + &gpus.parse().unwrap()
    }

    pub(crate) fn rank(&mut self, asking: Asking) -> Rank {
        Rank {
            priority: self.dice.one_of(&[-1, 0, 0, 1, 2]),
            preemptible: self.dice.chance(asking.preemptible),
            gang: self.dice.chance(25).then(|| self.new_name("g")),
            ..Rank::default()
        }
    }

    pub(crate) fn ask(&mut self, model: &Model) -> Option<Call> {
        // Requests that are alike share a queue, so it often repeats one.
        let (earlier, rank) = (
            self.dice.any(model.requests.values()),
            self.rank(self.shape.asking?),
        );
        if let Some(earlier) = earlier.filter(|_| self.dice.chance(25)) {
            let mut ask = earlier.ask.clone();
            ask.rank.priority = rank.priority;
            ask.rank.is_elastic = false;
            ask.rank.gang = ask.rank.gang.map(|_| self.new_name("g"));
            return Some(Call::Request(ask));
        }
        let (name, framework) = self.dice.any(&model.frameworks)?;
        let shape: Resources = self.dice.one_of(&SHAPES).parse().unwrap();
        let is_revocable = self.dice.chance(12) && shape.scalar("gpus").millis() == 0;
        let numeric = Test {
            subject: Subject::Attribute("rack".into()),
            comparison: Comparison::Equals(self.dice.one_of(&["7", "8"]).into()),
            negated: self.dice.chance(50),
        };
        let groups = [vec![numeric], vec![self.dice.test()]];
        let mut topology = || {
            (rank.gang.is_some() && self.dice.chance(30))
                .then(|| self.dice.one_of(&["rack", "hostname"]))
        };
        let same = topology();
        let ask = Ask {
            framework: name.clone(),
            apart: topology().filter(|it| Some(*it) != same),
            same,
            role: self.dice.any(&framework.description.roles)?.clone(),
            shape: if is_revocable {
                shape.as_revocable()
            } else {
                shape
            },
            ports: self.dice.one_of(&[0, 0, 0, 0, 0, 0, 1, 4]),
            count: self.dice.one_of(&[1, 1, 2, 2, 3, 4]),
            constraints: self.dice.some_of(10, groups),
            tolerations: self.dice.some_of(30, TAINTS),
            min_count: None,
            further: None,
            rank,
        };
        Some(Call::Request(self.elaborate(ask)))
    }

    /// Now and then it gives a request a group or named ports, and a gang a minimum or a further part.
    fn elaborate(&mut self, mut ask: Ask) -> Ask {
        let is_gang = ask.rank.gang.is_some();
        if ask.same.is_none() && self.dice.chance(15) {
            ask.apart = Some(self.dice.one_of(&["rack", "hostname"]));
            ask.rank.group = ask.apart.map(|name| format!("one-per-{name}"));
        }
        if is_gang && self.dice.chance(35) {
            ask.min_count = Some(1 + self.dice.below(ask.count));
        }
        if is_gang && !ask.shape.has_revocable() && self.dice.chance(35) {
            let group = vec![self.dice.test()];
            ask.further = Some(Part {
                shape: self
                    .dice
                    .one_of(&SHAPES[..FIRST_WITH_GPUS])
                    .parse()
                    .unwrap(),
                ports: self.dice.one_of(&[0, 0, 0, 1]),
                count: self.dice.one_of(&[1, 1, 2]),
                constraints: self.dice.some_of(20, [group]),
            });
        }
        if ask.further.is_none() && self.dice.chance(15) {
            ask.shape += &self
                .dice
                .one_of(&["ports:[1-1]", "ports:[1-2]", "ports:[7-7]"])
                .parse()
                .unwrap();
        }
        ask
    }

    /// It may pick one that has ended.
    pub(crate) fn withdraw(&mut self, model: &Model) -> Option<Call> {
        let latest = *model.requests.keys().last()?;
        Some(Call::Withdraw(self.dice.any(1..=latest)?))
    }

    pub(crate) fn end_victim(&mut self, model: &Model) -> Option<Call> {
        let victims = model
            .tasks()
            .filter(|task| model.evicted.contains(&task.name));
        Some(Call::Finish(self.dice.any(victims)?.name.clone()))
    }

    /// Now and then it leaves out some of a gang's offers.
    pub(crate) fn answer_requested(
        &mut self,
        model: &Model,
        offer: &Offer,
        request: Label,
    ) -> Call {
        if self.dice.chance(30) {
            return Call::Decline(offer.label, self.refusal());
        }
        let takes_all = self
            .dice
            .chance(if offer.rank.is_all_or_none() { 90 } else { 30 });
        let offers = model
            .offers_for(request)
            .filter(|it| takes_all || it.label == offer.label);
        let names = |it: &Offer| {
            (
                it.label,
                it.pieces.iter().map(|_| self.new_name("t")).collect(),
            )
        };
        Call::AcceptAll(offers.map(names).collect())
    }
}
