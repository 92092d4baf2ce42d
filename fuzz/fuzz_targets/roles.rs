//! Every ancestor of a valid role is valid and lies above it.
#![no_main]

use apportion::Role;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(role) = Role::new(text) else { return };
    assert_eq!(role.to_string(), text);
    assert_eq!(role.is_nested(), role.parent().is_some());
    for ancestor in std::iter::successors(role.parent(), Role::parent) {
        assert_eq!(Role::new(ancestor.as_str()).as_ref(), Ok(&ancestor));
        assert!(role.is_within(&ancestor) && !ancestor.is_within(&role));
    }
});
