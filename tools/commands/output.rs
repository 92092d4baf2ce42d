//! Standard output for results. `println!` would panic when the reader goes away.

use std::io::{self, ErrorKind, Write};

/// Standard output that discards what a closed pipe refuses, so that `apportion ... | head` ends
/// quietly and with the status that the command earned.
pub(crate) struct Stdout;

fn ignore_closed_pipe<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(instead),
        result => result,
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        ignore_closed_pipe(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        ignore_closed_pipe(io::stdout().flush(), ())
    }
}
