//! What the commands that run until they are stopped have in common.

use std::io;

pub(super) fn start_logging() -> anyhow::Result<()> {
    let level = match std::env::var("APPORTION_LOG") {
        Ok(name) => name
            .parse()
            .map_err(|error| anyhow::anyhow!("APPORTION_LOG: {error}"))?,
        Err(_) => tracing::level_filters::LevelFilter::INFO,
    };
    let logs = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_ansi(false)
        .with_target(false);
    logs.with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    Ok(())
}

#[cfg(unix)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
