//! Benchmarks through the public interface. They are one binary, since each costs a link.

mod algebra;
mod calls;
mod workloads;

#[cfg(not(feature = "system-malloc"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `cargo bench` passes `--bench`. Without it, or with `--test`, each benchmark runs once to show
/// that it works, and a small cluster shows that as well as a large one.
fn scaled(size: usize) -> usize {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    if has("--bench") && !has("--test") {
        size
    } else {
        size.div_ceil(50)
    }
}

fn main() {
    let mut criterion = criterion::Criterion::default().configure_from_args();
    algebra::bench(&mut criterion);
    calls::bench(&mut criterion);
    workloads::bench(&mut criterion);
    criterion.final_summary();
}
