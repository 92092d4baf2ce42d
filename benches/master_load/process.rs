//! The real binary, listening on loopback.

use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

/// A master that is killed when this is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn spawn(arguments: &[&str]) -> io::Result<(Self, SocketAddr)> {
        Self::start(Self::command(env!("CARGO_BIN_EXE_apportion"), arguments))
    }

    pub(crate) fn command(binary: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary);
        command.args(["master", "--listen", "127.0.0.1:0"]);
        command.args(arguments).env("APPORTION_LOG", "warn");
        command
    }

    /// Runs a command that becomes a master, and waits until that says where it listens.
    pub(crate) fn start(mut command: Command) -> io::Result<(Self, SocketAddr)> {
        command.stdout(Stdio::piped());
        let (mut process, mut line) = (Self(command.spawn()?), String::new());
        if let Some(output) = process.0.stdout.take() {
            BufReader::new(output).read_line(&mut line)?;
        }
        let address = line
            .trim()
            .trim_start_matches("listening on http://")
            .parse();
        let address = address.map_err(|_| io::Error::other(format!("the master said {line:?}")))?;
        Ok((process, address))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
