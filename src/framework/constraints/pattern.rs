//! The regular expression of a constraint, and the budget that a framework's patterns share.
//!
//! Making a pattern only reads it. It is compiled later, with the others of its framework, once
//! their sizes are known to fit the budget. Constraints with the same text share one pattern.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use dashmap::DashMap;
use regex::{Regex, RegexBuilder};

use super::re2::translate;
use crate::framework::FrameworkError;
use crate::limits::{MAX_FRAMEWORK_PATTERN_BYTES, MAX_PATTERN_BYTES};

/// What even the shortest pattern takes once compiled.
const LEAST_BYTES: usize = 4096;
/// Bounds the states that a thread caches while it matches one pattern.
const CACHE_BYTES: usize = 64 << 10;

/// The patterns that some constraint has, by their text.
static IN_USE: LazyLock<DashMap<Box<str>, Weak<Pattern>>> = LazyLock::new(DashMap::new);

/// A pattern in RE2's syntax that is known to compile.
#[derive(Debug)]
pub(super) struct Pattern {
    text: Box<str>,
    bytes: usize,
    compiled: OnceLock<Regex>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Pattern {
    pub(super) fn shared(text: &str) -> Result<Arc<Self>, FrameworkError> {
        if let Some(known) = IN_USE.get(text).and_then(|pattern| pattern.upgrade()) {
            return Ok(known);
        }
        let pattern = Arc::new(Self::new(text)?);
        forget_unused();
        IN_USE.insert(text.into(), Arc::downgrade(&pattern));
        Ok(pattern)
    }

    fn new(text: &str) -> Result<Self, FrameworkError> {
        if text.len() > MAX_PATTERN_BYTES {
            let cause = format!("a pattern may have at most {MAX_PATTERN_BYTES} bytes");
            return Err(FrameworkError::invalid(cause));
        }
        let translation = translate(text)
            .map_err(|cause| FrameworkError::invalid(format!("pattern {text:?}: {cause}")))?;
        Ok(Self {
            text: text.into(),
            bytes: translation.bytes.max(LEAST_BYTES),
            compiled: OnceLock::new(),
        })
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn matches_whole(&self, text: &str) -> bool {
        self.compiled().is_match(text)
    }

    fn compiled(&self) -> &Regex {
        if let Some(compiled) = self.compiled.get() {
            return compiled;
        }
        // Each thread that gets here compiles, so that none waits for another that has stalled.
        let translation = translate(&self.text).expect("`new` translated it");
        let built = RegexBuilder::new(&translation.text)
            .size_limit(usize::MAX)
            .dfa_size_limit(CACHE_BYTES)
            .build()
            .expect("`new` checked its syntax and size");
        self.compiled.get_or_init(|| built)
    }
}

/// Sweeps the table each time that it has doubled. A pattern cannot take itself out, since lock-free calls drop them.
fn forget_unused() {
    static SWEEP_AT: AtomicUsize = AtomicUsize::new(0);
    if IN_USE.len() >= SWEEP_AT.load(Relaxed) {
        IN_USE.retain(|_, pattern| pattern.strong_count() > 0);
        SWEEP_AT.store(2 * IN_USE.len() + 64, Relaxed);
    }
}

/// Compiles the patterns. Equal ones count once, and if they pass the budget, it compiles none.
pub(super) fn compile_all<'a>(
    patterns: impl Iterator<Item = &'a Pattern> + Clone,
) -> Result<(), FrameworkError> {
    let (mut distinct, mut bytes) = (HashSet::new(), 0);
    for pattern in patterns
        .clone()
        .filter(|pattern| distinct.insert(pattern.text()))
    {
        bytes += pattern.bytes;
        if bytes > MAX_FRAMEWORK_PATTERN_BYTES {
            return Err(FrameworkError::invalid(format!(
                "the patterns of all constraints together may take at most {} MiB once compiled",
                MAX_FRAMEWORK_PATTERN_BYTES >> 20
            )));
        }
    }
    patterns.for_each(|pattern| _ = pattern.compiled());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_patterns_are_counted_and_compiled_once() {
        let patterns = [(); 64].map(|()| Pattern::shared(r"\pL{19}").unwrap());
        compile_all(patterns.iter().map(|pattern| &**pattern)).unwrap();
        assert!(patterns[0].compiled.get().is_some());
        assert_eq!(Arc::strong_count(&patterns[0]), patterns.len());
    }

    #[test]
    fn nothing_is_compiled_past_the_budget() {
        for (count, prefix) in [(64, r"\pL{20}"), (4097, "a")] {
            let numbered = |number| Pattern::new(&format!("{prefix}{number}")).unwrap();
            let patterns: Vec<_> = (0..count).map(numbered).collect();
            let error = compile_all(patterns.iter()).unwrap_err();
            assert!(error.to_string().contains("at most 16 MiB"), "{error}");
            assert!(patterns.iter().all(|each| each.compiled.get().is_none()));
        }
    }

    #[test]
    fn the_estimate_is_within_twice_the_compiled_size() {
        for text in [
            r"\pL{20}",
            r"\PL{9}",
            ".{0,999}",
            "[^a]{999}",
            r"(\w\W\d){300}",
            "(?i)(kiosk){999}",
            "(é|ab*|[x-z]){999}",
            r"(?i)[\p{Greek}a-я]{99}",
        ] {
            let translation = translate(text).unwrap();
            let mut builder = RegexBuilder::new(&translation.text);
            let built = builder.size_limit(2 * translation.bytes).build();
            assert!(built.is_ok(), "{text}");
        }
    }

    #[test]
    fn patterns_mean_what_they_mean_in_re2() {
        for (pattern, matched, unmatched) in [
            (r"\d\D", "7٣", "٣x"),
            (r"\w{2}\W", "a_é", "éé-"),
            (r"[x\s]\S", " \u{a0}", "\u{a0}x"),
            (r"a\b.\B.", "aéé", "abé"),
            (r"\\d\.", r"\d.", r"\7."),
            (r"\<a\>", "<a>", "a"),
            ("[[a]]", "[]", "a"),
            ("[a&&b]", "&", "c"),
            ("[a~~b]", "~", "c"),
            ("[+--]", ",", "."),
            ("[]-a]", "_", "-"),
            ("[--a]", "0", "b"),
            (r"[\d-x]", "-", "a"),
            ("[[:^alpha:]][:a:]", "1:", "a:"),
            ("a{,2}", "a{,2}", "a"),
            ("a{ 2}", "a{ 2}", "aa"),
            ("a{02}", "a{02}", "aa"),
            (r"a\b{end}", "a{end}", "a"),
            (r"\Qa.\E+", "a..", "ab"),
            (r"\101\x42\x{43}\0", "ABC\0", "ABC"),
            (r"\p{^Greek}\PL", "a1", "α1"),
            (r"\pC", "\x01", "\u{378}"),
            ("(?i)a(?-i:b)(?P<c>c)+?", "AbCc", "ABC"),
        ] {
            let compiled = Pattern::new(pattern).unwrap();
            assert!(compiled.matches_whole(matched), "{pattern}");
            assert!(!compiled.matches_whole(unmatched), "{pattern}");
        }
    }

    #[test]
    fn bad_and_oversized_patterns_are_refused() {
        let bad = r"( a)|(b [a [z-a] a** a{2,1} a{1001} (a{1000}){1000} \pL{30} (?x)a (?=a) (a)\1
                    \C \Z \u0041 \x{d800} \p{Alphabetic} [[:nope:]] \";
        let (long, deep) = ("a".repeat(4097), "(".repeat(300) + &")".repeat(300));
        for pattern in bad.split_whitespace().chain([&*long, &*deep]) {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }
}
