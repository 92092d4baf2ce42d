//! Just enough of a blocking HTTP client. Unlike a library's, it shows where each chunk ends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

pub(crate) const SCHEDULER: &str = "/api/v1/scheduler";
pub(crate) const JSON: (&str, &str) = ("Content-Type", "application/json");
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Connection(BufReader<TcpStream>);

pub(crate) struct Reply {
    pub(crate) status: u16,
    headers: Vec<String>,
    /// Empty if the reply is a stream.
    pub(crate) body: String,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(": "));
        headers.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    }

    fn length(&self) -> io::Result<u64> {
        let length = self.header("content-length").unwrap_or("0");
        length.parse().map_err(io::Error::other)
    }
}

impl Connection {
    pub(crate) fn open(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::with_capacity(64 << 10, socket)))
    }

    pub(crate) fn request(
        &mut self,
        line: (&str, &str),
        headers: &[(&str, &str)],
        body: &str,
    ) -> io::Result<Reply> {
        self.send(line, headers, body.as_bytes())?;
        let mut reply = self.head()?;
        reply.body = String::from_utf8(self.body(&reply)?).map_err(io::Error::other)?;
        Ok(reply)
    }

    /// Returns the length of the body.
    pub(crate) fn get_and_discard(&mut self, path: &str) -> io::Result<u64> {
        self.send(("GET", path), &[], b"")?;
        let reply = self.head()?;
        let read = io::copy(&mut (&mut self.0).take(reply.length()?), &mut io::sink())?;
        if reply.status != 200 || read != reply.length()? {
            return Err(io::Error::other(format!(
                "{path}: {}, after {read} bytes",
                reply.status
            )));
        }
        Ok(read)
    }

    pub(crate) fn send(
        &mut self,
        (method, path): (&str, &str),
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> io::Result<()> {
        let mut request = Vec::with_capacity(256 + body.len());
        write!(request, "{method} {path} HTTP/1.1\r\nHost: localhost\r\n")?;
        for (name, value) in headers {
            write!(request, "{name}: {value}\r\n")?;
        }
        write!(request, "Content-Length: {}\r\n\r\n", body.len())?;
        request.extend_from_slice(body);
        self.write(&request)
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    /// Reads a reply up to its body.
    pub(crate) fn head(&mut self) -> io::Result<Reply> {
        let status = self.line()?.get(9..12).and_then(|code| code.parse().ok());
        let mut reply = Reply {
            status: status.ok_or_else(|| io::Error::other("the reply has no status"))?,
            headers: Vec::new(),
            body: String::new(),
        };
        while let Some(header) = Some(self.line()?).filter(|line| !line.is_empty()) {
            reply.headers.push(header);
        }
        Ok(reply)
    }

    pub(crate) fn body(&mut self, of: &Reply) -> io::Result<Vec<u8>> {
        self.bytes(of.length()? as usize)
    }

    /// The JSON of a stream's next record, or `None` at its end. It fails unless the record is in
    /// ASCII, on one line, and exactly fills its chunk.
    pub(crate) fn record(&mut self) -> io::Result<Option<String>> {
        let as_text = |json: Vec<u8>| match String::from_utf8(json) {
            Ok(json) if json.is_ascii() && !json.contains('\n') => Ok(json),
            other => Err(io::Error::other(format!("a malformed record: {other:?}"))),
        };
        self.record_bytes()?.map(as_text).transpose()
    }

    /// As [`Self::record`], in any encoding.
    pub(crate) fn record_bytes(&mut self) -> io::Result<Option<Vec<u8>>> {
        let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        let length = self.line()?;
        if size == 0 {
            return Ok(None);
        }
        let record = self.bytes(size.saturating_sub(length.len() + 1))?;
        if length.parse() != Ok(record.len()) || !self.line()?.is_empty() {
            return Err(io::Error::other("a record does not fill its chunk"));
        }
        Ok(Some(record))
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        line.truncate(line.trim_end().len());
        Ok(line)
    }

    fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
