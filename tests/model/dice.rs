//! Random machines, frameworks and settings. Amounts are few and round, so that shares often tie.

use std::time::Duration;

use apportion::{
    AgentCapability, AgentInfo, Disk, DiskSource, DiskSourceKind, Domain, FrameworkCapability,
    Quantities, Quota, Resource, Resources, Role, Scalar, Subject, Value,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::calls::{Comparison, Description, Settings, Test};

const ROLES: [&str; 11] = [
    "a", "b", "a/x", "a/y", "c", "a/x/1", "*", "b/x", "a-z", "a/x/2", "d/e/f",
];

pub(crate) const TAINTS: [&str; 2] = ["drained", "spot"];

pub(crate) struct Dice {
    random: ChaCha8Rng,
    /// How many of the roles are in play.
    roles: usize,
    /// How likely each unusual trait is, in percent. Plain clusters take other paths than odd ones.
    oddness: u32,
}

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Self {
            roles: random.random_range(2..=ROLES.len()),
            oddness: [0, 8, 20, 35][random.random_range(0..4)],
            random,
        }
    }

    pub(crate) fn below(&mut self, end: usize) -> usize {
        self.random.random_range(0..end)
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    fn odd(&mut self) -> bool {
        self.chance(self.oddness)
    }

    pub(crate) fn one_of<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    pub(crate) fn any<T>(&mut self, all: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all: Vec<T> = all.into_iter().collect();
        (!all.is_empty()).then(|| all.swap_remove(self.below(all.len())))
    }

    pub(crate) fn some_of<T>(&mut self, percent: u32, all: impl IntoIterator<Item = T>) -> Vec<T> {
        all.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub(crate) fn seconds(&mut self, all: &[f64]) -> Duration {
        Duration::from_secs_f64(self.one_of(all))
    }

    pub(crate) fn role(&mut self) -> Role {
        self.one_of(&ROLES[..self.roles]).parse().unwrap()
    }

    fn minimum(&mut self) -> Vec<Quantities> {
        let alternatives: &[&str] = self.one_of(&[
            &[][..],
            &["cpus:0.01", "mem:32"],
            &["cpus:0.01", "mem:32"],
            &["cpus:1;mem:128"],
            &["cpus:2", "disk:100", "ports:5"],
            &["fpgas:1", "mem:512"],
        ]);
        alternatives.iter().map(|it| it.parse().unwrap()).collect()
    }

    pub(crate) fn settings(&mut self) -> Settings {
        Settings {
            interval: self.seconds(&[0.0, 1.0, 1.0, 3.0]),
            offer_timeout: self.chance(20).then(|| self.seconds(&[1.0, 6.0])),
            minimum: self.minimum(),
            filter_gpus: self.chance(70),
            excluded: self.some_of(15, ["gpus", "mem", "fpgas"].map(String::from)),
            region: Some("home".into()),
            // No time is a whole number of these, so no average lies just between two thousandths.
            share_half_life: self.chance(30).then(|| self.seconds(&[3.137, 29.71])),
            ..Settings::default()
        }
    }

    pub(crate) fn estimate(&mut self) -> Resources {
        let text = self.one_of(&["", "cpus:1", "cpus:2;mem:256", "cpus(a):1;mem:64"]);
        text.parse::<Resources>().unwrap().as_revocable()
    }

    pub(crate) fn total(&mut self) -> Resources {
        let cpus = self.one_of(&[1.118, 2.0, 4.0, 4.0, 8.0]);
        let mut text = format!("cpus:{cpus};mem:{}", self.one_of(&[512, 1024, 1024, 4096]));
        for usual in [";disk:400", ";ports:[1-10]"] {
            text += if self.chance(50) { usual } else { "" };
        }
        for unusual in [";gpus:2", ";fpgas:3", ";slots:{x,y}"] {
            text += if self.odd() { unusual } else { "" };
        }
        for reserved in ["cpus(R):2;mem(R):256", "disk(R):200", "ports(R):[20-24]"] {
            if self.odd() {
                text = format!("{text};{}", reserved.replace('R', self.role().as_str()));
            }
        }
        let mut total: Resources = text.parse().unwrap();
        for source in [
            DiskSource::new(DiskSourceKind::Mount).with_mount(Some("/m")),
            DiskSource::new(DiskSourceKind::Path).with_path(Some("/p")),
        ] {
            if self.odd() {
                let disk = Resource::builder("disk", Scalar::from_units(300));
                total += &(disk.disk(Disk::default().with_source(source)).build())
                    .unwrap()
                    .into();
            }
        }
        if self.odd() {
            total += &self.estimate();
        }
        total
    }

    pub(crate) fn info(&mut self) -> AgentInfo {
        let attributes = self.one_of(&["", "rack:r1", "rack:r2;gen:2", "rack:7"]);
        let capabilities = AgentCapability::ALL.iter().copied();
        let info = AgentInfo::new(&format!("h{}", self.below(4)))
            .with_attributes(attributes.parse().unwrap())
            .with_taints(TAINTS.into_iter().filter(|_| self.odd() && self.chance(40)))
            .with_capabilities(capabilities.filter(|_| !(self.odd() && self.chance(40))));
        match self.odd() {
            true => info.with_domain(Domain::new(self.one_of(&["home", "away"]), "z1")),
            false => info,
        }
    }

    /// Some of a bag, with no name both revocable and not, as a task needs it.
    pub(crate) fn part(&mut self, bag: &Resources) -> Resources {
        let mut part = Resources::new();
        for entry in self.some_of(70, bag.iter()) {
            let clashes = |it: Resource| {
                it == entry && entry.is_volume()
                    || it.name() == entry.name() && it.is_revocable() != entry.is_revocable()
            };
            if !part.iter().any(clashes) {
                part += &self.slice(&entry).into();
            }
        }
        part
    }

    pub(crate) fn slice(&mut self, entry: &Resource) -> Resource {
        let whole_gpus = |millis: i64| millis - millis % 1000;
        match entry.value() {
            Value::Scalar(size) if entry.is_choppable() => {
                let millis = size.millis() / self.one_of(&[1, 2, 2, 4]);
                entry.with_amount(Scalar::from_millis(match entry.name() {
                    "gpus" => whole_gpus(millis),
                    _ => millis,
                }))
            }
            _ => entry.clone(),
        }
    }

    pub(crate) fn test(&mut self) -> Test {
        let attribute = |name: &str| Subject::Attribute(name.into());
        let (subject, comparison) = self.one_of(&[
            (attribute("rack"), Comparison::Equals("r1".into())),
            (attribute("rack"), Comparison::OneOf(vec!["r2", "7"])),
            (attribute("rack"), Comparison::GreaterThan(6)),
            (attribute("gen"), Comparison::Exists),
            (Subject::Hostname, Comparison::Matches("h[12]".into())),
            (Subject::Region, Comparison::Equals("away".into())),
            (Subject::Zone, Comparison::Exists),
        ]);
        Test {
            subject,
            comparison,
            negated: self.chance(50),
        }
    }

    pub(crate) fn description(&mut self) -> Description {
        let mut roles: Vec<Role> = (0..self.one_of(&[0, 1, 1, 1, 1, 1, 2, 2, 3]))
            .map(|_| self.role())
            .collect();
        roles.sort();
        roles.dedup();
        let mut description = Description {
            capabilities: self.some_of(70, FrameworkCapability::ALL.iter().copied()),
            suppressed: self.some_of(10, roles.clone()).into_iter().collect(),
            tolerations: self.some_of(40, TAINTS),
            ..Description::default()
        };
        if roles.len() != 1 {
            (description.capabilities).push(FrameworkCapability::MultiRole);
        }
        for role in &roles {
            if self.odd() {
                description.minimums.insert(role.clone(), self.minimum());
            }
            if self.odd() {
                let mut groups = vec![vec![self.test()], vec![self.test(), self.test()]];
                groups.truncate(1 + self.below(2));
                description.constraints.insert(role.clone(), groups);
            }
        }
        Description {
            roles,
            ..description
        }
    }

    /// In proportion to the cluster, and smaller for deeper roles so that it often fits its parent's.
    pub(crate) fn quota(&mut self, role: &Role, agents: usize) -> Quota {
        let depth = role.as_str().split('/').count() as i64;
        let (mut guarantees, mut limits) = (Quantities::new(), Quantities::new());
        for (name, unit, percent) in [
            ("cpus", 1000, 75),
            ("mem", 256_000, 35),
            ("disk", 100_000, 15),
            ("fpgas", 500, 8),
        ] {
            let unit = unit * agents.max(1) as i64 / (depth * depth);
            let least = i64::from(self.chance(percent)) * self.one_of(&[1, 1, 2, 3]) * unit;
            guarantees = guarantees.with(name, Scalar::from_millis(least));
            if self.chance(percent * 2 / 3) {
                let most = least + self.one_of(&[0, 1, 2]) * unit / 2;
                limits = limits.with(name, Scalar::from_millis(most));
            }
        }
        Quota::default()
            .with_guarantees(guarantees)
            .with_limits(limits)
    }
}
