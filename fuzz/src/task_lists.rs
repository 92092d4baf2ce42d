//! Any text as a task list.

use crate::checks::check_tasks;
use crate::files::TaskList;

pub fn run(text: &str) {
    let list = TaskList::parse(text, Some("qos")).or_else(|_| TaskList::parse(text, None));
    list.iter().for_each(check_tasks);
}
