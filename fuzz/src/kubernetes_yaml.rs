//! Any YAML, as the rest of a node and as the items of a list.

use crate::checks::check_cluster;

pub fn run(text: &str) {
    for start in [
        "kind: Node\nstatus:\n  allocatable:\n    cpu: 1\n",
        "items:\n",
        "---\n",
    ] {
        let cluster = format!("{start}{text}").parse();
        cluster.iter().for_each(check_cluster);
    }
}
