//! The rows of delimited text, with the lines that they start on.

use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use super::error::ReadError;

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    /// 0 if the first line is a header that we put before the file's own lines.
    pub(super) first_line: usize,
    pub(super) delimiter: u8,
    pub(super) has_quotes: bool,
}

impl Source<'_> {
    /// The rows among which a header is looked for: the first 50 that are not blank, within the first MiB.
    pub(super) fn first_rows(self) -> impl Iterator<Item = Record> {
        let text = &self.text[..self.text.floor_char_boundary(1 << 20)];
        Records::new(Source { text, ..self }).take(50).flatten()
    }
}

pub(super) struct Record {
    pub(super) line: usize,
    pub(super) cells: StringRecord,
}

impl Record {
    pub(super) fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// Yields every row that is not blank.
pub(super) struct Records<'a> {
    reader: Reader<&'a [u8]>,
    text: &'a [u8],
    line_ending: u8,
    /// Lines are counted up to here. The CSV reader's own count is off after blank rows and with CR.
    counted: usize,
    line: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        Source {
            text,
            first_line,
            delimiter,
            has_quotes,
        }: Source<'a>,
    ) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .quoting(has_quotes)
            .delimiter(delimiter);
        Self {
            reader: builder.from_reader(text.as_bytes()),
            text: text.as_bytes(),
            line_ending: if text.contains('\n') { b'\n' } else { b'\r' },
            counted: 0,
            line: first_line,
        }
    }

    fn read(&mut self) -> Result<Option<Record>, ReadError> {
        let mut cells = StringRecord::new();
        loop {
            let before = self.reader.position().byte() as usize;
            if !self
                .reader
                .read_record(&mut cells)
                .map_err(ReadError::new)?
            {
                return Ok(None);
            }
            if cells.iter().all(str::is_empty) {
                continue;
            }
            let raw = &self.text[before..self.reader.position().byte() as usize];
            let start = before
                + raw
                    .iter()
                    .take_while(|byte| matches!(byte, b'\r' | b'\n'))
                    .count();
            self.line += self.text[self.counted..start]
                .iter()
                .filter(|byte| **byte == self.line_ending)
                .count();
            self.counted = start;
            // An open quote would silently swallow the rows after it.
            if cells.as_slice().contains(['\r', '\n'])
                && raw.iter().filter(|byte| **byte == b'"').count() % 2 == 1
            {
                return Err(ReadError::at(
                    format_args!("line {}", self.line),
                    "a quote is never closed",
                ));
            }
            return Ok(Some(Record {
                line: self.line,
                cells,
            }));
        }
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
