//! Clusters as they are run in practice: many roles, and a few habits that most of them share.
//!
//! On such clusters most members get nothing from most agents, and a round leans on what it
//! remembers: classes, the lists of those passed over, the sets of decliners, and parked agents.

use apportion::{AgentInfo, FrameworkCapability, Quantities, Quota, Resources, Role, Subject};

use crate::calls::{Comparison, Description, Test};
use crate::dice::Dice;

const RACKS: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Habit {
    Reservations,
    NestedRoles,
    Racks,
    UnmatchedPatterns,
    FewTakeGpus,
    UnwantedRevocable,
    Crumbs,
    CustomResource,
    Limits,
    UnmetGuarantees,
    Decliners,
}

const HABITS: [Habit; 11] = [
    Habit::Reservations,
    Habit::NestedRoles,
    Habit::Racks,
    Habit::UnmatchedPatterns,
    Habit::FewTakeGpus,
    Habit::UnwantedRevocable,
    Habit::Crumbs,
    Habit::CustomResource,
    Habit::Limits,
    Habit::UnmetGuarantees,
    Habit::Decliners,
];

#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    habits: Vec<Habit>,
    roles: usize,
}

fn quantities(text: &str) -> Quantities {
    text.parse().unwrap()
}

impl Cluster {
    pub(crate) fn new(dice: &mut Dice, frameworks: usize) -> Self {
        let percent = dice.one_of(&[25, 45, 70]);
        Self {
            habits: dice.some_of(percent, HABITS),
            roles: (frameworks / dice.one_of(&[1, 2, 6])).max(2),
        }
    }

    fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    /// The percentage of answers that are declines.
    pub(crate) fn declines(&self) -> u32 {
        if self.has(Habit::Decliners) { 97 } else { 60 }
    }

    pub(crate) fn role(&self, dice: &mut Dice) -> Role {
        let number = dice.below(self.roles);
        let path = match number % 5 {
            _ if !self.has(Habit::NestedRoles) => format!("r{number}"),
            0 => format!("org{}", number % 2),
            1 | 2 => format!("org0/team{}/r{number}", number % 3),
            _ => format!("org{}/r{number}", number % 2),
        };
        path.parse().unwrap()
    }

    pub(crate) fn total(&self, dice: &mut Dice) -> Resources {
        let cpus = if self.has(Habit::Crumbs) && dice.chance(60) {
            1
        } else {
            4
        };
        let mut text = format!("cpus:{cpus};mem:1024");
        let owner = self.role(dice);
        let owner = owner.parent().filter(|_| dice.chance(25)).unwrap_or(owner);
        let reserved = format!(";cpus({owner}):2;mem({owner}):256");
        if self.has(Habit::Reservations) && dice.chance(15) {
            text = reserved[1..].to_owned();
        } else if self.has(Habit::Reservations) {
            text += &reserved;
        }
        for (habit, part) in [
            (Habit::FewTakeGpus, ";gpus:4"),
            (Habit::CustomResource, ";net:1000"),
        ] {
            text += if self.has(habit) && dice.chance(70) {
                part
            } else {
                ""
            };
        }
        let mut total: Resources = text.parse().unwrap();
        if self.has(Habit::UnwantedRevocable) {
            total += &"cpus:4".parse::<Resources>().unwrap().as_revocable();
        }
        total
    }

    pub(crate) fn info(dice: &mut Dice) -> AgentInfo {
        let rack = format!("rack:r{}", dice.below(RACKS));
        AgentInfo::new(&format!("h{}", dice.below(4))).with_attributes(rack.parse().unwrap())
    }

    fn constraints(&self, dice: &mut Dice) -> Option<Vec<Vec<Test>>> {
        let only = |subject, comparison| {
            vec![Test {
                subject,
                comparison,
                negated: false,
            }]
        };
        if self.has(Habit::UnmatchedPatterns) && dice.chance(40) {
            let pattern = format!("none{}.*", dice.below(200));
            return Some(vec![only(Subject::Hostname, Comparison::Matches(pattern))]);
        }
        let rack = |number| {
            only(
                Subject::Attribute("rack".into()),
                Comparison::Equals(format!("r{number}")),
            )
        };
        let racks = dice.some_of(45, 0..RACKS).into_iter().map(rack);
        Some(Vec::from_iter(racks)).filter(|racks| self.has(Habit::Racks) && !racks.is_empty())
    }

    pub(crate) fn description(&self, dice: &mut Dice) -> Description {
        let mut description = Description::default();
        description
            .roles
            .extend((0..dice.one_of(&[1, 1, 1, 2, 8])).map(|_| self.role(dice)));
        description.roles.sort();
        description.roles.dedup();
        let rare = [
            FrameworkCapability::GpuResources,
            FrameworkCapability::RevocableResources,
        ];
        description.capabilities = dice.some_of(15, rare);
        description
            .capabilities
            .push(FrameworkCapability::MultiRole);
        for role in &description.roles {
            description
                .constraints
                .extend(self.constraints(dice).map(|groups| (role.clone(), groups)));
            if self.has(Habit::Crumbs) && dice.chance(90) {
                let least = quantities(&format!("cpus:1.{}", 1 + dice.below(12)));
                description.minimums.insert(role.clone(), vec![least]);
            }
        }
        description
    }

    /// Limits are about one agent's worth. Guarantees range from that to more than the cluster.
    pub(crate) fn quota(&self, dice: &mut Dice, role: &Role) -> Quota {
        let is_parent = !role.as_str().rsplit('/').next().unwrap().starts_with('r');
        if self.has(Habit::UnmetGuarantees) && (is_parent || dice.chance(40)) {
            let amounts: &[&str] = match (is_parent, role.is_nested()) {
                (true, false) => &["cpus:14;fpgas:9;net:2000", "cpus:24;mem:2048;fpgas:9"],
                (true, true) => &["cpus:5;fpgas:2"],
                (false, _) if dice.chance(5) => &["cpus:1000"],
                (false, _) => &["fpgas:1", "fpgas:1", "cpus:1", "cpus:3;mem:512", "net:500"],
            };
            return Quota::default().with_guarantees(quantities(dice.one_of(amounts)));
        }
        let amounts: &[&str] = match is_parent {
            _ if !self.has(Habit::Limits) => &[""],
            true => &["cpus:10", "cpus:16;mem:4096"],
            false => &[
                "cpus:0",
                "cpus:2",
                "cpus:6",
                "cpus:4;mem:1024",
                "cpus:2;mem:512;net:500",
            ],
        };
        Quota::default().with_limits(quantities(dice.one_of(amounts)))
    }
}
