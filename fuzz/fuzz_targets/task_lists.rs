//! Any text as a task list.
#![no_main]

use apportion::cluster::TaskList;
use apportion_fuzz::check_tasks;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let list = TaskList::parse(text, Some("qos")).or_else(|_| TaskList::parse(text, None));
    list.iter().for_each(check_tasks);
});
