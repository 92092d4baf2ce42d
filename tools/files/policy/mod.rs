//! Policy files: an allocator's settings, weights, quota and whitelist, in TOML.
//!
//! A file is checked by trying it on an empty allocator, so that no rule is written twice.
//!
//! ```
//! use crate::files::policy::PolicyFile;
//! use apportion::{Allocator, Config};
//!
//! let policy: PolicyFile = "[weights]\nprod = 2".parse()?;
//! let (allocator, _events) = Allocator::new(policy.configure(Config::default()))?;
//! policy.apply(&allocator)?;
//! assert_eq!(allocator.weights()["prod"], 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod settings;
mod syntax;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use toml::Spanned;

use crate::files::read_text;
use apportion::{Allocator, Config, Placement, PolicyError, Quota, Role};
use settings::Settings;
use syntax::{Document, Mistake};
use values::{Amounts, Number};

const VERSION: u32 = 1;

/// Why a policy file is refused. The message names the file, the line and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct PolicyFileError(String);

type Result<T, E = PolicyFileError> = std::result::Result<T, E>;

/// What a policy file says. The default changes nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct PolicyFile {
    contents: Contents,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Contents {
    /// `Version` reads it.
    version: Option<Number>,
    whitelist: Option<Vec<String>>,
    allocator: Settings,
    weights: BTreeMap<Spanned<Role>, Number>,
    quota: BTreeMap<Spanned<Role>, QuotaFields>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct QuotaFields {
    guarantees: Amounts<true>,
    limits: Amounts<true>,
}

/// The version is read first and alone, since a later one may well have keys that are unknown here.
#[derive(Deserialize)]
struct Version {
    version: Option<Spanned<Number>>,
}

impl PolicyFile {
    /// Reads a policy file. The path `-` means standard input.
    ///
    /// # Errors
    /// If the file is unreadable, has an unknown key, or holds a value that an allocator refuses.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).map_err(|error| PolicyFileError(error.to_string()))?;
        text.parse().map_err(|error| {
            PolicyFileError(match path.to_str() {
                Some("-") => format!("standard input: {error}"),
                _ => format!("{}: {error}", path.display()),
            })
        })
    }

    /// Lays the file's settings over `config`.
    pub(crate) fn configure(&self, config: Config) -> Config {
        let changes = self.contents.allocator.changes();
        changes.fold(config, |config, (_, set)| set(config))
    }

    pub(crate) fn placement(&self) -> Option<Placement> {
        self.contents.allocator.placement()
    }

    /// Sets the file's weights, quota and whitelist. Quota is forced, so agents may come later.
    ///
    /// # Errors
    /// If they clash with the allocator's allowed roles, or with quota that it already has.
    pub(crate) fn apply(&self, allocator: &Allocator) -> Result<(), PolicyError> {
        self.set_weights(allocator)?;
        self.set_quotas(allocator)?;
        if let Some(hostnames) = &self.contents.whitelist {
            let hostnames: Vec<&str> = hostnames.iter().map(String::as_str).collect();
            allocator.set_whitelist(Some(&hostnames));
        }
        Ok(())
    }

    fn set_weights(&self, allocator: &Allocator) -> Result<(), PolicyError> {
        let weights = self.contents.weights.iter();
        allocator.set_weights(weights.map(|(role, weight)| (role.get_ref().clone(), weight.0)))
    }

    fn set_quotas(&self, allocator: &Allocator) -> Result<(), PolicyError> {
        allocator.force_quotas(self.contents.quota.iter().map(|(role, fields)| {
            let quota = Quota::default()
                .with_guarantees(fields.guarantees.0.clone())
                .with_limits(fields.limits.0.clone());
            (role.get_ref().clone(), quota)
        }))
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let document = Document::parse(text)?;
        if let Some(version) = document.read::<Version>()?.version
            && version.get_ref().0 != f64::from(VERSION)
        {
            return Err(Mistake::new(
                version.span(),
                format_args!("this release reads version {VERSION}"),
            ));
        }
        let policy = Self {
            contents: document.read()?,
        };
        policy.try_out()?;
        Ok(policy)
    }

    fn try_out(&self) -> Result<(), Mistake> {
        let start = |config: &Config, span| {
            Allocator::new(config.clone()).map_err(|error| Mistake::new(span, error))
        };
        // Settings are added one at a time, so the first that fails is the one to name.
        let mut config = Config::default().threads(1);
        for (span, set) in self.contents.allocator.changes() {
            config = set(config);
            drop(start(&config, span)?);
        }
        let (allocator, _events) = start(&config, 0..0)?;
        self.set_weights(&allocator)
            .map_err(|error| at_role(&self.contents.weights, &error))?;
        self.set_quotas(&allocator)
            .map_err(|error| at_role(&self.contents.quota, &error))
    }
}

/// Places an error at the role that it names, or else at the first of its subroles.
fn at_role<T>(table: &BTreeMap<Spanned<Role>, T>, error: &PolicyError) -> Mistake {
    let is_named = |key: &&Spanned<Role>| matches!(error, PolicyError::Invalid { role, .. } if key.get_ref().is_within(role));
    Mistake::new(
        table.keys().find(is_named).map_or(0..0, Spanned::span),
        error,
    )
}

impl FromStr for PolicyFile {
    type Err = PolicyFileError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|mistake| PolicyFileError(mistake.describe(text)))
    }
}
