//! The label and the annotations that make pods a gang.

use apportion::limits::MAX_GANG;

use super::Labels;
use super::namespace::ROLE;

const GANG: &str = "apportion/gang";
const SIZE: &str = "apportion/gang-size";
const MIN_SIZE: &str = "apportion/min-size";
const SAME: &str = "apportion/same";
const NEAR: &str = "apportion/near";
const ANNOTATIONS: [&str; 4] = [SIZE, MIN_SIZE, SAME, NEAR];

/// What one pod says about its gang.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GangTerms {
    pub(crate) name: String,
    pub(crate) size: usize,
    pub(crate) min_size: usize,
    pub(crate) same: Option<String>,
    pub(crate) near: Vec<String>,
}

impl GangTerms {
    /// `None` if the pod is in no gang. An error names the annotation.
    pub(super) fn read(labels: &Labels, annotations: &Labels) -> Result<Option<Self>, String> {
        // Only a namespace chooses a role. On a pod that annotation means nothing.
        let mut ours = annotations
            .keys()
            .filter(|key| key.starts_with("apportion/") && *key != ROLE);
        if let Some(key) = ours
            .clone()
            .find(|key| !ANNOTATIONS.contains(&key.as_str()))
        {
            return Err(format!(
                "the annotation {key} is unknown; a pod can have {}",
                ANNOTATIONS.join(", ")
            ));
        }
        let Some(name) = labels.get(GANG) else {
            return ours.next().map_or(Ok(None), |key| {
                Err(format!("the annotation {key} needs the label {GANG}"))
            });
        };
        let size = number(annotations, SIZE, MAX_GANG as usize)?;
        let size = size.ok_or_else(|| format!("the label {GANG} needs the annotation {SIZE}"))?;
        let mut same = node_labels(annotations, SAME)?;
        if same.len() > 1 {
            return Err(format!(
                "the annotation {SAME} must name one label of nodes"
            ));
        }
        Ok(Some(Self {
            name: name.clone(),
            size,
            min_size: number(annotations, MIN_SIZE, size)?.unwrap_or(size),
            same: same.pop(),
            near: node_labels(annotations, NEAR)?,
        }))
    }
}

fn number(annotations: &Labels, key: &str, most: usize) -> Result<Option<usize>, String> {
    let read = |text: &String| {
        let number = text
            .trim()
            .parse()
            .ok()
            .filter(|number| (1..=most).contains(number));
        number.ok_or_else(|| {
            format!("the annotation {key} must be a whole number from 1 to {most}, not {text:?}")
        })
    };
    annotations.get(key).map(read).transpose()
}

fn node_labels(annotations: &Labels, key: &str) -> Result<Vec<String>, String> {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || "-_./".contains(each);
    let names = annotations
        .get(key)
        .into_iter()
        .flat_map(|text| text.split(','))
        .map(str::trim);
    names
        .map(
            |name| match !name.is_empty() && name.chars().all(is_allowed) {
                true => Ok(name.to_owned()),
                false => Err(format!(
                    "the annotation {key} must name labels of nodes, and {name:?} cannot be one"
                )),
            },
        )
        .collect()
}
