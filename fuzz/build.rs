//! `cargo fuzz` sets this itself. Clippy needs it too, to see the readers that take text.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    println!("cargo::rustc-cfg=fuzzing");
}
