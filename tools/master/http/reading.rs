//! Reading a connection, so that it is known when each request's head begins.
//!
//! A head has a time limit. A connection that is idle between requests has none, since clients of Mesos keep theirs for
//! as long as they run. hyper's own timeout does not tell these two apart, and what it has read ahead cannot be seen.
//! So it is given nothing past the end of a request until it asks for the next.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncRead, BufReader, ReadBuf};
use tokio::net::TcpStream;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// The connection is new, or the first bytes of a request have come.
    ReadingHead,
    Handling,
    /// The last request has its answer, though the body of that may still be going out.
    Answered,
}

/// What a connection is doing, and since when.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) phase: Phase,
    pub(super) since: Instant,
    /// The bytes that are still to come of a body whose length is known.
    pub(super) body_left: u64,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self {
            phase: Phase::ReadingHead,
            since: Instant::now(),
            body_left: 0,
        }
    }

    pub(super) fn begin(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    /// How many of these bytes surely belong to one request. A head, and a body in chunks, both end with a line.
    fn take(&mut self, bytes: &[u8]) -> usize {
        if self.body_left > 0 {
            let length = self.body_left.min(bytes.len() as u64);
            self.body_left -= length;
            return length as usize;
        }
        let line = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        // Some clients send an empty line after a body.
        if self.phase == Phase::Answered && !line.trim_ascii().is_empty() {
            self.begin(Phase::ReadingHead);
        }
        line.len()
    }
}

/// Lets [`until_closed`] read the socket too.
struct SharedSocket<'a>(&'a TcpStream);

impl AsyncRead for SharedSocket<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.poll_read_ready(context))?;
            match self.0.try_read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return Poll::Ready(read.map(|length| buffer.advance(length))),
            }
        }
    }
}

pub(super) struct WatchedReader<'a> {
    socket: BufReader<SharedSocket<'a>>,
    progress: &'a Mutex<Progress>,
}

impl<'a> WatchedReader<'a> {
    pub(super) fn new(socket: &'a TcpStream, progress: &'a Mutex<Progress>) -> Self {
        Self {
            socket: BufReader::new(SharedSocket(socket)),
            progress,
        }
    }
}

impl AsyncRead for WatchedReader<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, progress } = self.get_mut();
        let bytes = ready!(Pin::new(&mut *socket).poll_fill_buf(context))?;
        let length = progress
            .lock()
            .take(&bytes[..bytes.len().min(buffer.remaining())]);
        buffer.put_slice(&bytes[..length]);
        Pin::new(socket).consume(length);
        Poll::Ready(Ok(()))
    }
}

/// Drops whatever the client still sends, until it closes its side.
pub(super) async fn until_closed(socket: &TcpStream) -> io::Result<()> {
    tokio::io::copy(&mut SharedSocket(socket), &mut tokio::io::sink())
        .await
        .map(drop)
}
