//! One framework of the load, with one call in flight.
//!
//! With open offers it launches on each tenth and declines the rest. With requests it suppresses
//! its role, launches on every offer, and asks again for as many as it has launched.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::http::SCHEDULER;
use crate::messages::{Call, Encoding, Event, Offer, TASK};
use crate::progress::{Phase, Progress};

const OFFERS_PER_LAUNCH: u64 = 10;
const REQUESTS_AT_A_TIME: usize = 32;

/// A connection that costs little to use, so that most of the machine is left to the master.
struct Connection {
    socket: BufReader<TcpStream>,
    line: String,
}

impl Connection {
    async fn open(address: SocketAddr, buffer_bytes: usize) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok(Self {
            socket: BufReader::with_capacity(buffer_bytes, socket),
            line: String::new(),
        })
    }

    async fn line(&mut self) -> Result<&str> {
        self.line.clear();
        let length = self.socket.read_line(&mut self.line).await?;
        ensure!(length > 0, "the master has hung up");
        Ok(self.line.trim_end())
    }

    /// Posts a scheduler call, and returns the reply's stream id, if it has one.
    async fn post(&mut self, headers: &str, body: &[u8]) -> Result<Option<String>> {
        let mut request = Vec::with_capacity(256 + body.len());
        write!(
            request,
            "POST {SCHEDULER} HTTP/1.1\r\nHost: localhost\r\n{headers}"
        )?;
        write!(request, "Content-Length: {}\r\n\r\n", body.len())?;
        request.extend_from_slice(body);
        self.socket.write_all(&request).await?;

        let is_success = self.line().await?.starts_with("HTTP/1.1 20");
        let mut stream_id = None;
        while let Some((name, value)) = self.line().await?.split_once(": ") {
            if name == "mesos-stream-id" {
                stream_id = Some(value.into());
            }
        }
        ensure!(is_success, "a call was refused: {}", self.line().await?);
        Ok(stream_id)
    }

    /// Reads a record, which fills one chunk.
    async fn record(&mut self, record: &mut Vec<u8>) -> Result<()> {
        ensure!(self.line().await? != "0", "the stream has ended");
        record.resize(self.line().await?.parse()?, 0);
        self.socket.read_exact(record).await?;
        ensure!(
            self.line().await?.is_empty(),
            "a chunk goes on after its record"
        );
        Ok(())
    }
}

pub(crate) struct Framework {
    encoding: Encoding,
    uses_requests: bool,
    stream: Connection,
    calls: Connection,
    id: String,
    headers: String,
    offers_seen: u64,
}

impl Framework {
    pub(crate) async fn subscribe(
        address: SocketAddr,
        role: &str,
        encoding: Encoding,
        uses_requests: bool,
    ) -> Result<Self> {
        let media_type = encoding.media_type();
        let headers = format!("Content-Type: {media_type}\r\nAccept: {media_type}\r\n");
        let (mut stream, mut record) = (Connection::open(address, 64 << 10).await?, Vec::new());
        let call = encoding.subscribe(role, uses_requests);
        let stream_id = stream
            .post(&headers, &call)
            .await?
            .context("no stream id")?;
        stream.record(&mut record).await?;
        let Event::Subscribed(id) = encoding.read(&record)? else {
            bail!("the first event is not SUBSCRIBED");
        };
        Ok(Self {
            encoding,
            uses_requests,
            stream,
            calls: Connection::open(address, 1 << 10).await?,
            id: id.into(),
            headers: format!("{headers}Mesos-Stream-Id: {stream_id}\r\n"),
            offers_seen: 0,
        })
    }

    /// Answers events until something fails.
    pub(crate) async fn run(mut self, progress: &Progress) -> Result<()> {
        let (mut record, mut is_suppressed) = (Vec::new(), self.uses_requests);
        if self.uses_requests {
            self.call(progress, Call::Request(REQUESTS_AT_A_TIME))
                .await?;
        }
        loop {
            self.stream.record(&mut record).await?;
            if progress.phase() == Phase::Draining && !is_suppressed {
                self.call(progress, Call::Suppress).await?;
                is_suppressed = true;
            }
            match self.encoding.read(&record)? {
                Event::Offers(offers) => self.answer(progress, &offers).await?,
                Event::Update(update) => {
                    self.call(progress, Call::Acknowledge(&update)).await?;
                    progress.finished.add(update.is_finished.into());
                }
                Event::Heartbeat => {}
                Event::Subscribed(_) => bail!("a second SUBSCRIBED"),
            }
        }
    }

    /// Reads offers, and answers none, until they add up to at least `wanted`.
    pub(crate) async fn collect(&mut self, sums: &mut [f64; 3], wanted: [f64; 3]) -> Result<()> {
        let mut record = Vec::new();
        while sums.iter().zip(wanted).any(|(sum, wanted)| *sum < wanted) {
            self.stream.record(&mut record).await?;
            if let Event::Offers(offers) = self.encoding.read(&record)? {
                for offer in offers {
                    (sums.iter_mut().zip(offer.amounts)).for_each(|(sum, more)| *sum += more);
                }
            }
        }
        Ok(())
    }

    async fn answer(&mut self, progress: &Progress, offers: &[Offer<'_>]) -> Result<()> {
        let mut declined = Vec::new();
        for offer in offers {
            self.offers_seen += 1;
            let is_wanted = if self.uses_requests {
                ensure!(
                    offer.amounts == [TASK[0], TASK[1], 0.0],
                    "an offer is not as requested"
                );
                true
            } else {
                (offer.amounts[0] >= TASK[0] && offer.amounts[1] >= TASK[1])
                    && self.offers_seen.is_multiple_of(OFFERS_PER_LAUNCH)
                    && progress.phase() < Phase::Draining
            };
            if is_wanted {
                let task = &format!("t{}", self.offers_seen);
                progress.launched.add(1);
                self.call(progress, Call::Launch { offer, task }).await?;
                progress.offers.add(1);
            } else {
                declined.push(offer.id);
            }
        }
        if !declined.is_empty() {
            self.call(progress, Call::Decline(&declined)).await?;
            progress.offers.add(declined.len());
        }
        if self.uses_requests && progress.phase() < Phase::Draining {
            self.call(progress, Call::Request(offers.len())).await?;
        }
        Ok(())
    }

    async fn call(&mut self, progress: &Progress, call: Call<'_>) -> Result<()> {
        let (body, began) = (self.encoding.write(&self.id, &call), Instant::now());
        self.calls.post(&self.headers, &body).await?;
        progress.note_call(began.elapsed())
    }
}
