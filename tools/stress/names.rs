//! Notes on names that are probably slips: a policy's role or resource that the run does not have,
//! and roles that look alike.

use std::collections::{BTreeMap, BTreeSet};

use unicode_normalization::UnicodeNormalization;

use super::output::outcome::PolicyRecord;

/// The most notes of one kind.
const LISTED: usize = 5;

/// The same for names that differ only in case or Unicode form.
fn folded(name: &str) -> String {
    name.to_lowercase().nfkc().collect()
}

fn at_most_some(mut notes: Vec<String>) -> Vec<String> {
    if notes.len() > LISTED {
        let more = notes.drain(LISTED..).len();
        notes.push(format!("There are {more} more such names."));
    }
    notes
}

pub(super) fn notes(
    policy: &PolicyRecord,
    roles: &BTreeSet<String>,
    total: &BTreeMap<String, f64>,
) -> Vec<String> {
    let mut spellings: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for role in roles {
        let ancestors = role.match_indices('/').map(|(end, _)| &role[..end]);
        for name in ancestors.chain([&**role]) {
            spellings.entry(folded(name)).or_default().insert(name);
        }
    }
    let suggest =
        |similar: Option<&str>| similar.map_or(String::new(), |name| format!(" Is {name} meant?"));

    let named: BTreeSet<_> = policy.weights.keys().chain(policy.quota.keys()).collect();
    let absent_roles = named.into_iter().filter_map(|role| {
        let similar = spellings.get(&folded(role));
        let is_absent = similar.is_none_or(|names| !names.contains(&**role));
        let hint = suggest(similar.and_then(|names| names.first().copied()));
        is_absent.then(|| format!("The policy names the role {role}, which no framework or task of this run has.{hint}"))
    });

    let limited = policy
        .quota
        .values()
        .flat_map(|quota| quota.guarantees.keys().chain(quota.limits.keys()));
    let limited: BTreeSet<_> = limited.filter(|name| !total.contains_key(*name)).collect();
    let absent_resources = limited.into_iter().map(|name| {
        let is_similar = |own: &&String| {
            folded(own).starts_with(&folded(name)) || folded(name).starts_with(&folded(own))
        };
        let hint = suggest(total.keys().find(is_similar).map(|own| &**own));
        format!("The policy's quota names the resource {name}, which no agent has.{hint}")
    });

    let alike = spellings.values().filter(|names| names.len() > 1).map(|names| {
        let names = Vec::from_iter(names.iter().copied()).join(" and ");
        format!("The roles {names} differ only in case or Unicode form, and count as different roles.")
    });
    [
        absent_roles.collect(),
        absent_resources.collect(),
        alike.collect(),
    ]
    .into_iter()
    .flat_map(at_most_some)
    .collect()
}
