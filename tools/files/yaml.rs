//! Kubernetes nodes in YAML: what `kubectl get nodes -o yaml` prints, or one node to a document.

use serde_saphyr::{budget, from_multiple_with_options, options};

use super::description::{Cluster, MAX_AGENTS};
use super::error::ReadError;
use super::kubernetes::{self, Node};

/// The lines that are searched for one of Kubernetes' keys.
const LINES_SEARCHED: usize = 50;

pub(super) fn is_yaml(text: &str) -> bool {
    text.lines().take(LINES_SEARCHED).any(|line| {
        let key = line.trim_start_matches(['-', ' ']).split_once(':');
        key.is_some_and(|(key, _)| matches!(key, "apiVersion" | "kind" | "items" | "metadata"))
    })
}

pub(super) fn read(text: &str) -> Result<Cluster, ReadError> {
    let mut lines = text.lines().filter(|line| !line.starts_with("---"));
    let first = lines.find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let documents: Vec<Node> = match first.is_some_and(|line| line.starts_with('-')) {
        true => parse::<Vec<Node>>(text)?.into_iter().flatten().collect(),
        false => parse(text)?,
    };
    kubernetes::read(documents.into_iter().flat_map(Node::into_items).collect())
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, ReadError> {
    // The defaults suit a file of settings. These grow with the text, so a large cluster is read
    // and aliases still cannot blow a small file up.
    let limit = 1_000_000 + 2 * text.len();
    let options = options! {
        with_snippet: false,
        budget: budget! {
            max_documents: MAX_AGENTS,
            max_events: limit,
            max_nodes: limit,
            max_total_scalar_bytes: 16 * limit,
            enforce_alias_anchor_ratio: false,
        },
    };
    from_multiple_with_options(text, options)
        .map_err(|error| ReadError::at("cannot be read as Kubernetes' YAML", error))
}
