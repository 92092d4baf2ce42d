//! A pod's node selector and required node affinity, as constraints.

use apportion::{Constraint, Subject};
use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec};

/// At least one group. A node must pass every test of one of them.
pub(super) fn constraints(spec: &PodSpec) -> Result<Vec<Vec<Constraint>>, String> {
    let selector = spec.node_selector.iter().flatten();
    let selector: Vec<_> = selector
        .map(|(key, value)| Constraint::equals(Subject::Attribute(key.clone()), value))
        .collect();
    let required = (spec.affinity.as_ref())
        .and_then(|affinity| affinity.node_affinity.as_ref())
        .and_then(|affinity| {
            affinity
                .required_during_scheduling_ignored_during_execution
                .as_ref()
        });
    let Some(required) = required else {
        return Ok(vec![selector]);
    };
    let terms = required.node_selector_terms.iter().filter_map(tests_of);
    let groups: Vec<_> = terms
        .map(|tests| [selector.clone(), tests].concat())
        .collect();
    match groups.is_empty() {
        true => Err("no term of its required node affinity can match a node".into()),
        false => Ok(groups),
    }
}

/// `None` if the term is empty or invalid. Kubernetes lets such a term match no node.
fn tests_of(term: &NodeSelectorTerm) -> Option<Vec<Constraint>> {
    let labels = term.match_expressions.iter().flatten().map(|each| {
        let is_valid = each
            .values
            .iter()
            .flatten()
            .all(|value| is_label_value(value));
        test(Subject::Attribute(each.key.clone()), each).filter(|_| is_valid)
    });
    let fields = term.match_fields.iter().flatten();
    let fields =
        fields.map(|each| test(Subject::Hostname, each).filter(|_| each.key == "metadata.name"));
    let tests: Vec<_> = labels.chain(fields).collect::<Option<_>>()?;
    (!tests.is_empty()).then_some(tests)
}

fn test(subject: Subject, requirement: &NodeSelectorRequirement) -> Option<Constraint> {
    let values = requirement.values.as_deref().unwrap_or_default();
    Some(match (&*requirement.operator, values) {
        ("In", [_, ..]) => Constraint::one_of(subject, values),
        ("NotIn", [_, ..]) => Constraint::one_of(subject, values).negated(),
        ("Exists", []) => Constraint::exists(subject),
        ("DoesNotExist", []) => Constraint::exists(subject).negated(),
        ("Gt", [bound]) => Constraint::greater_than(subject, bound.parse().ok()?),
        ("Lt", [bound]) => Constraint::less_than(subject, bound.parse().ok()?),
        _ => return None,
    })
}

fn is_label_value(text: &str) -> bool {
    let punctuation = ['-', '_', '.'];
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || punctuation.contains(&each);
    text.len() <= 63 && text.chars().all(is_allowed) && text.trim_matches(punctuation) == text
}
