//! Protobuf by field number, with no schema. It shares no code with the master's own.

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(10);
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// An integer, a boolean or an enum.
pub(crate) fn number(tag: u64, value: u64) -> Vec<u8> {
    [varint(tag << 3), varint(value)].concat()
}

pub(crate) fn double(tag: u64, value: f64) -> Vec<u8> {
    [&varint(tag << 3 | 1)[..], &value.to_le_bytes()].concat()
}

pub(crate) fn bytes(tag: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    [&varint(tag << 3 | 2), &varint(value.len() as u64), value].concat()
}

pub(crate) fn nested(tag: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(tag, fields.concat())
}

pub(crate) fn id(tag: u64, value: &str) -> Vec<u8> {
    bytes(tag, bytes(1, value))
}

/// A `Resource` of the type SCALAR.
pub(crate) fn scalar(tag: u64, name: &str, amount: f64) -> Vec<u8> {
    nested(
        tag,
        &[bytes(1, name), number(2, 0), bytes(3, double(1, amount))],
    )
}

/// The bytes of a field's value. Reading panics if they are not what they are read as.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a>(pub(crate) &'a [u8]);

impl<'a> Field<'a> {
    fn take(&mut self, length: usize) -> Self {
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        Self(taken)
    }

    fn take_varint(&mut self) -> Self {
        let last = self.0.iter().position(|byte| *byte < 0x80);
        self.take(last.expect("a varint ends") + 1)
    }

    /// Each field of this message, with its number.
    pub(crate) fn fields(mut self) -> impl Iterator<Item = (u64, Self)> {
        std::iter::from_fn(move || {
            let key = (!self.0.is_empty()).then(|| self.take_varint().number())?;
            let value = match key & 7 {
                0 => self.take_varint(),
                1 => self.take(8),
                2 => {
                    let length = self.take_varint().number();
                    self.take(length as usize)
                }
                other => panic!("Mesos uses no wire type {other}"),
            };
            Some((key >> 3, value))
        })
    }

    pub(crate) fn all(self, tag: u64) -> impl Iterator<Item = Self> {
        (self.fields()).filter_map(move |(found, value)| (found == tag).then_some(value))
    }

    /// The first field at a path of numbers.
    pub(crate) fn get(self, path: &[u64]) -> Option<Self> {
        path.iter()
            .try_fold(self, |outer, tag| outer.all(*tag).next())
    }

    #[track_caller]
    pub(crate) fn at(self, path: &[u64]) -> Self {
        self.get(path).expect("the field is set")
    }

    pub(crate) fn number(self) -> u64 {
        (self.0.iter().rev()).fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
    }

    pub(crate) fn double(self) -> f64 {
        f64::from_le_bytes(self.0.try_into().expect("a double has 8 bytes"))
    }

    pub(crate) fn text(self) -> &'a str {
        str::from_utf8(self.0).expect("a string is UTF-8")
    }
}
