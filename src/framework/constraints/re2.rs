//! Rewrites a pattern from RE2's syntax, which Mesos uses, into that of the `regex` crate.
//!
//! The two look alike and differ in corners. In RE2, `\<` is a `<`, `[[a]]` is a class and then a
//! `]`, and `\d` is ASCII. So the pattern is read by RE2's grammar, and written again with every
//! literal escaped, which leaves the crate nothing to read differently.
//!
//! The same pass estimates the compiled size, so that a pattern can be refused without compiling it.

use regex_syntax::hir::{Class, HirKind};

use crate::limits::MAX_COMPILED_PATTERN_BYTES;

/// A pattern in the syntax of the `regex` crate, anchored at both ends.
pub(super) struct Translation {
    pub(super) text: String,
    /// An estimate of its size once compiled.
    pub(super) bytes: usize,
}

/// Why a pattern is refused.
type Refused = &'static str;

/// The compiled size of a state that reads one byte.
const STATE_BYTES: usize = 32;
/// The compiled size of one range of a Unicode class.
const RANGE_BYTES: usize = 64;
/// The compiled size of `.`, and of any other class that spans UTF-8's longer forms.
const WIDE_BYTES: usize = 800;
const ALL_CHARACTERS: usize = char::MAX as usize;
const MAX_REPEATS: usize = 1000;

const CATEGORIES: &str = "L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps \
                          S Sc Sk Sm So Z Zl Zp Zs Cc Cf Co Any";
const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

pub(super) fn translate(pattern: &str) -> Result<Translation, String> {
    let mut reader = Reader {
        rest: pattern,
        text: r"\A(?:".into(),
        ..Reader::default()
    };
    while let Some(sign) = reader.next() {
        reader.read(sign)?;
        reader.check_size()?;
    }
    if !reader.open_groups.is_empty() {
        return Err("a `(` is not closed".into());
    }
    let (text, bytes) = (reader.text + r")\z", reader.bytes);
    // What is left to find: groups nested too deeply, and flags that contradict each other.
    let parsed = regex_syntax::ast::parse::Parser::new().parse(&text);
    parsed.map_err(|error| error.kind().to_string())?;
    Ok(Translation { text, bytes })
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    text: String,
    bytes: usize,
    /// The value of `bytes` at each `(` that is still open.
    open_groups: Vec<usize>,
    /// The size of the last item, if a repetition may follow it.
    repeatable: Option<usize>,
    ignores_case: bool,
}

/// A named class such as `\d`, `[:alpha:]` or `\p{Greek}`.
struct NamedClass {
    /// What stands between the brackets.
    members: String,
    negated: bool,
    bytes: usize,
    characters: usize,
}

impl NamedClass {
    fn ascii(members: impl Into<String>, negated: bool) -> Self {
        Self {
            members: members.into(),
            negated,
            bytes: 2 * STATE_BYTES,
            characters: 128,
        }
    }

    fn bracketed(&self) -> (String, usize) {
        match self.negated {
            true => (format!("[^{}]", self.members), self.bytes + WIDE_BYTES),
            false => (format!("[{}]", self.members), self.bytes),
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let sign = self.rest.chars().next()?;
        self.rest = &self.rest[sign.len_utf8()..];
        Some(sign)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes the text before `end`, and skips `end`.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn check_size(&self) -> Result<(), Refused> {
        match self.bytes <= MAX_COMPILED_PATTERN_BYTES {
            true => Ok(()),
            false => Err("it would take more than 1 MiB once compiled"),
        }
    }

    fn item(&mut self, text: &str, bytes: usize) {
        self.text += text;
        self.bytes += bytes;
        self.repeatable = Some(bytes);
    }

    fn literal(&mut self, sign: char) {
        // A letter can have three cases, of different lengths: `k`, `K` and the Kelvin sign.
        let cases = if self.ignores_case { 4 } else { 1 };
        self.item(&escaped(sign), cases * sign.len_utf8() * STATE_BYTES);
    }

    /// Reads the item or operator that begins with `sign`.
    fn read(&mut self, sign: char) -> Result<(), Refused> {
        match sign {
            '(' => self.open_group()?,
            ')' => {
                let start = self.open_groups.pop().ok_or("a `)` closes nothing")?;
                let inside = self.bytes - start;
                self.bytes = start;
                self.item(")", inside.max(STATE_BYTES));
            }
            '|' => {
                self.item("|", STATE_BYTES);
                self.repeatable = None;
            }
            '^' => self.item("^", STATE_BYTES),
            '$' => self.item("$", STATE_BYTES),
            '.' => self.item(".", WIDE_BYTES),
            '[' => self.bracketed_class()?,
            '*' => self.repeat(0, None)?,
            '+' => self.repeat(1, None)?,
            '?' => self.repeat(0, Some(1))?,
            '{' => match self.counts() {
                Some((least, most)) => self.repeat(least, most)?,
                None => self.literal('{'),
            },
            '\\' => self.escape()?,
            _ => self.literal(sign),
        }
        Ok(())
    }

    fn open_group(&mut self) -> Result<(), Refused> {
        const UNKNOWN: Refused = "`(?` must begin a name or the flags i, m, s and U";
        let mut flags = "";
        if self.skip("?P<") || self.skip("?<") {
            let is_word = |sign: char| sign.is_alphanumeric() || sign == '_';
            let name = self.until(">");
            name.filter(|name| !name.is_empty() && name.chars().all(is_word))
                .ok_or(UNKNOWN)?;
        } else if self.skip("?") {
            let end = self.rest.find(|sign| !"imsU-".contains(sign));
            (flags, self.rest) = self.rest.split_at(end.ok_or(UNKNOWN)?);
            self.ignores_case |= flags.contains('i');
            match self.next() {
                Some(':') => {}
                Some(')') => {
                    self.text += &format!("(?{flags})");
                    self.repeatable = None;
                    return Ok(());
                }
                _ => return Err(UNKNOWN),
            }
        }
        self.text += &format!("(?{flags}:");
        self.open_groups.push(self.bytes);
        self.repeatable = None;
        Ok(())
    }

    /// The rest of `{n}`, `{n,}` or `{n,m}`. After anything else, the brace is a literal.
    fn counts(&mut self) -> Option<(usize, Option<usize>)> {
        let number = |digits: &str| {
            let value = digits.parse::<usize>().ok()?;
            (digits.len() <= 9 && value.to_string() == digits).then_some(value)
        };
        let is_inside = |sign: char| sign.is_ascii_digit() || sign == ',';
        let (inside, rest) = self.rest.split_at(self.rest.find(|sign| !is_inside(sign))?);
        let counts = match inside.split_once(',') {
            None => (number(inside)?, number(inside)),
            Some((least, "")) => (number(least)?, None),
            Some((least, most)) => (number(least)?, Some(number(most)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat(&mut self, least: usize, most: Option<usize>) -> Result<(), Refused> {
        let each = self.repeatable.take();
        let each = each.ok_or("a repetition must follow a character, a class or a group")?;
        let copies = most.unwrap_or(least);
        if copies < least || copies > MAX_REPEATS {
            return Err("the counts of a repetition must be in order, and at most 1000");
        }
        // Whether it is lazy makes no difference to a match of the whole text.
        self.skip("?");
        let most = most.map(|most| most.to_string()).unwrap_or_default();
        self.text += &format!("{{{least},{most}}}");
        self.bytes += copies.saturating_sub(1) * each + (copies - least + 1) * STATE_BYTES;
        Ok(())
    }

    /// Reads what follows a backslash outside brackets.
    fn escape(&mut self) -> Result<(), Refused> {
        let assertions = [
            ("A", r"\A"),
            ("z", r"\z"),
            ("b", r"(?-u:\b)"),
            ("B", r"(?-u:\B)"),
        ];
        if let Some((_, text)) = assertions.iter().find(|(letter, _)| self.skip(letter)) {
            self.item(text, STATE_BYTES);
        } else if self.skip("Q") {
            let quoted = self.until(r"\E");
            let quoted = quoted.unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|sign| self.literal(sign));
        } else if let Some(class) = self.escaped_class()? {
            let (text, bytes) = class.bracketed();
            self.count_case_folding(class.characters);
            self.item(&text, bytes);
        } else {
            let sign = self.escaped_character()?;
            self.literal(sign);
        }
        Ok(())
    }

    /// Ignoring case makes the compiler visit each character of a class. That takes time and no
    /// memory, and is counted as the bytes that could be compiled in the same time.
    fn count_case_folding(&mut self, characters: usize) {
        if self.ignores_case {
            self.bytes += characters / 8;
        }
    }

    /// The class that follows a backslash, if one does.
    fn escaped_class(&mut self) -> Result<Option<NamedClass>, Refused> {
        let negated = self.rest.starts_with(['D', 'S', 'W', 'P']);
        let members = match self.rest.chars().next() {
            Some('d' | 'D') => "0-9",
            Some('s' | 'S') => r"\t\n\f\r\x20",
            Some('w' | 'W') => "0-9A-Za-z_",
            Some('p' | 'P') => {
                self.next();
                let name = match self.next() {
                    Some('{') => self.until("}").map(str::to_owned),
                    letter => letter.map(String::from),
                };
                let class = name.and_then(|name| unicode_class(&name, negated));
                let unknown = r"`\p` must name a Unicode script or general category";
                return class.map(Some).ok_or(unknown);
            }
            _ => return Ok(None),
        };
        self.next();
        Ok(Some(NamedClass::ascii(members, negated)))
    }

    /// The single character that follows a backslash.
    fn escaped_character(&mut self) -> Result<char, Refused> {
        let octal_digits = self.rest.bytes().take(3);
        let octal_digits = octal_digits.take_while(|digit| matches!(digit, b'0'..=b'7'));
        let octal_digits = octal_digits.count();
        // A lone `\1` would be a backreference.
        let sign = if octal_digits > 1 || self.rest.starts_with('0') {
            self.coded_character(octal_digits, 8)
        } else if self.skip("x{") {
            self.until("}").and_then(|digits| character(digits, 16))
        } else if self.skip("x") {
            self.coded_character(2, 16)
        } else {
            self.next().and_then(|sign| match sign {
                'a' => Some('\x07'),
                'f' => Some('\x0c'),
                'n' => Some('\n'),
                'r' => Some('\r'),
                't' => Some('\t'),
                'v' => Some('\x0b'),
                _ => (sign.is_ascii() && !sign.is_ascii_alphanumeric()).then_some(sign),
            })
        };
        sign.ok_or("it has an escape that is not supported")
    }

    fn coded_character(&mut self, length: usize, radix: u32) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        character(digits, radix)
    }

    /// Reads what follows a `[`.
    fn bracketed_class(&mut self) -> Result<(), Refused> {
        let negated = self.skip("^");
        let (mut members, start) = (String::new(), self.bytes);
        let mut characters = 0;
        // A `]` in the first place is a member.
        while members.is_empty() || !self.skip("]") {
            if let Some(class) = self.class_in_brackets()? {
                let (text, bytes) = class.bracketed();
                members += &text;
                self.bytes += bytes;
                characters += class.characters + usize::from(class.negated) * ALL_CHARACTERS;
            } else {
                let (low, high) = self.range()?;
                members += &format!("{}-{}", escaped(low), escaped(high));
                self.bytes += match (high.is_ascii(), low == high) {
                    (true, _) => STATE_BYTES / 2,
                    (false, true) => high.len_utf8() * STATE_BYTES,
                    (false, false) => WIDE_BYTES,
                };
                characters += high as usize - low as usize;
            }
            self.check_size()?;
        }
        let (text, bytes) = NamedClass {
            members,
            negated,
            bytes: STATE_BYTES + self.bytes - start,
            characters,
        }
        .bracketed();
        self.bytes = start;
        self.count_case_folding(characters);
        self.item(&text, bytes);
        Ok(())
    }

    fn class_in_brackets(&mut self) -> Result<Option<NamedClass>, Refused> {
        let before = self.rest;
        if self.skip("[:") {
            let negated = self.skip("^");
            if let Some(name) = self.until(":]") {
                return match POSIX_CLASSES.split(' ').any(|known| known == name) {
                    true => Ok(Some(NamedClass::ascii(format!("[:{name}:]"), negated))),
                    false => Err("`[:` must name a POSIX class"),
                };
            }
        } else if self.skip("\\")
            && let Some(class) = self.escaped_class()?
        {
            return Ok(Some(class));
        }
        self.rest = before;
        Ok(None)
    }

    /// A range in brackets, or one character as a range.
    fn range(&mut self) -> Result<(char, char), Refused> {
        let low = self.member()?;
        let high = match !self.rest.starts_with("-]") && self.skip("-") {
            true => self.member()?,
            false => low,
        };
        (low <= high)
            .then_some((low, high))
            .ok_or("a range runs backwards")
    }

    fn member(&mut self) -> Result<char, Refused> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' => self.escaped_character(),
            sign => Ok(sign),
        }
    }
}

fn escaped(sign: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(sign))
}

fn character(digits: &str, radix: u32) -> Option<char> {
    let is_plain = digits.chars().all(|digit| digit.is_digit(radix));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?).filter(|_| is_plain)
}

fn unicode_class(name: &str, negated: bool) -> Option<NamedClass> {
    let (name, negated) = match name.strip_prefix('^') {
        Some(name) => (name, !negated),
        None => (name, negated),
    };
    let is_name = |sign: char| sign.is_ascii_alphabetic() || sign == '_';
    let members = match name {
        // RE2 leaves out the characters that are not assigned.
        "C" => r"\p{Cc}\p{Cf}\p{Co}".into(),
        _ if CATEGORIES.split(' ').any(|known| known == name) => format!(r"\p{{{name}}}"),
        _ if name.chars().all(is_name) => format!(r"\p{{Script={name}}}"),
        _ => return None,
    };
    let (ranges, characters) = match regex_syntax::parse(&format!("[{members}]")).ok()?.kind() {
        HirKind::Class(Class::Unicode(class)) => (
            class.ranges().len(),
            class.iter().map(|range| range.len()).sum(),
        ),
        _ => (1, 1),
    };
    Some(NamedClass {
        members,
        negated,
        bytes: WIDE_BYTES + ranges * RANGE_BYTES,
        characters,
    })
}
