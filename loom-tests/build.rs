//! Switches `src/sync` to loom's primitives, for this package alone. A feature would reach the others.

fn main() {
    println!("cargo::rustc-cfg=apportion_loom");
    println!("cargo::rerun-if-changed=build.rs");
}
