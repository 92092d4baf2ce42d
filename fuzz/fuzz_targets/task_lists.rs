//! A task list that parses has tasks that can be launched.
#![no_main]

use apportion::cluster::TaskList;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(list) = TaskList::parse(text, Some("qos")).or_else(|_| TaskList::parse(text, None))
    else {
        return;
    };
    assert!(!list.tasks().is_empty() && list.rounded_gpu_tasks() <= list.tasks().len());
    for task in list.tasks() {
        assert!(!task.resources().is_empty());
        assert_eq!(task.resources().scalar("gpus").millis() % 1000, 0);
    }
    assert!(!list.summary().to_string().contains('\u{1b}'));
});
