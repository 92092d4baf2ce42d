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
}

impl Connection {
    pub(crate) fn open(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(socket)))
    }

    pub(crate) fn request(
        &mut self,
        (method, path): (&str, &str),
        headers: &[(&str, &str)],
        body: &str,
    ) -> io::Result<Reply> {
        let mut request = Vec::with_capacity(256 + body.len());
        write!(request, "{method} {path} HTTP/1.1\r\nHost: localhost\r\n")?;
        for (name, value) in headers {
            write!(request, "{name}: {value}\r\n")?;
        }
        write!(request, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        self.0.get_mut().write_all(&request)?;

        let status = self.line()?.get(9..12).and_then(|code| code.parse().ok());
        let mut reply = Reply {
            status: status.ok_or_else(|| io::Error::other("the reply has no status"))?,
            headers: Vec::new(),
            body: String::new(),
        };
        while let Some(header) = Some(self.line()?).filter(|line| !line.is_empty()) {
            reply.headers.push(header);
        }
        if let Some(length) = reply.header("content-length") {
            reply.body = self.text(length.parse().map_err(io::Error::other)?)?;
        }
        Ok(reply)
    }

    /// The JSON of a stream's next record, or `None` at its end. It fails unless the record is in
    /// ASCII, on one line, and exactly fills its chunk.
    pub(crate) fn record(&mut self) -> io::Result<Option<String>> {
        let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        let mut chunk = self.text(size)?;
        self.line()?;
        match chunk.split_once('\n') {
            None if size == 0 => Ok(None),
            Some((length, json))
                if length.parse() == Ok(json.len()) && json.is_ascii() && !json.contains('\n') =>
            {
                chunk.drain(..=length.len());
                Ok(Some(chunk))
            }
            _ => Err(io::Error::other(format!("a malformed chunk: {chunk:?}"))),
        }
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        line.truncate(line.trim_end().len());
        Ok(line)
    }

    fn text(&mut self, length: usize) -> io::Result<String> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}
