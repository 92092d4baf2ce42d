//! The real cell under real threads. CI also runs these under valgrind.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::*;

/// Counts its copies through an `Arc`, and owns heap memory that valgrind can watch.
#[derive(Clone)]
struct Value {
    number: usize,
    echo: Box<[usize; 4]>,
    _copies: Arc<()>,
}

fn cell_of(copies: &Arc<()>) -> Cell<Value> {
    let first = Value {
        number: 0,
        echo: Box::default(),
        _copies: Arc::clone(copies),
    };
    let cell = Cell::empty();
    assert!(cell.swap(None, Box::new(first), &pin()));
    cell
}

fn increment(cell: &Cell<Value>) {
    loop {
        let pin = pin();
        let current = cell.load(&pin).unwrap();
        let mut next = draft(current);
        next.number += 1;
        *next.echo = [next.number; 4];
        if cell.swap(Some(current), next, &pin) {
            return;
        }
    }
}

/// Other tests' threads can hold reclamation back for a while.
fn assert_copies_fall_to(most: usize, copies: &Arc<()>) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while Arc::strong_count(copies) - 1 > most {
        assert!(
            Instant::now() < deadline,
            "{} values are left",
            Arc::strong_count(copies) - 1
        );
        pin().0.flush();
        std::thread::yield_now();
    }
}

#[test]
fn no_update_is_lost_no_reader_sees_reuse_and_every_value_is_dropped_once() {
    const EACH: usize = 20_000;
    let copies = Arc::new(());
    let (cell, writing) = (cell_of(&copies), AtomicUsize::new(3));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                (0..EACH).for_each(|_| increment(&cell));
                writing.fetch_sub(1, Relaxed);
            });
        }
        while writing.load(Relaxed) > 0 {
            let pin = pin();
            let value = cell.load(&pin).unwrap();
            let number = std::hint::black_box(value).number;
            std::thread::yield_now();
            assert_eq!(*std::hint::black_box(value).echo, [number; 4]);
        }
    });
    assert_eq!(cell.load(&pin()).unwrap().number, 3 * EACH);
    drop(cell);
    assert_copies_fall_to(0, &copies);
    assert_eq!(Arc::strong_count(&copies), 1);
}

#[test]
fn a_pinned_reader_keeps_its_value_and_an_idle_writer_keeps_only_a_few() {
    let copies = Arc::new(());
    let cell = cell_of(&copies);
    let pinned = pin();
    let first = cell.load(&pinned).unwrap();
    (0..10 * MOST_KEPT).for_each(|_| increment(&cell));
    assert_eq!(
        (first.number, Arc::strong_count(&copies) - 1),
        (0, 10 * MOST_KEPT + 1)
    );
    assert!(!cell.swap(Some(first), draft(first), &pinned));
    drop(pinned);
    assert_copies_fall_to(MOST_KEPT + 1, &copies);
}
