//! Any text as a cluster.

use crate::checks::check_cluster;

pub fn run(text: &str) {
    text.parse().iter().for_each(check_cluster);
}
