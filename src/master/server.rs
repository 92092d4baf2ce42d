//! Listening, serving and stopping.

use std::net::{SocketAddr, TcpListener};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_io_timeout::TimeoutWriter;

use super::context::Context;
use super::router::Router;
use super::timer::Timer;
use super::{MasterError, Settings, churn, membership, routes};
use crate::{Allocator, Events};

/// Lets declines gather, so that each framework's next offers go out in few records.
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(50);
/// How long requests in progress have to finish, once the master is told to stop.
const GRACE: Duration = Duration::from_secs(2);

/// A master that has its port, and has yet to serve.
#[derive(Debug)]
pub struct Master {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
}

impl Master {
    /// Listens at `address`. Port 0 picks a free one.
    ///
    /// # Errors
    /// If the address cannot be bound. Before it tries: if a setting is out of range, or the
    /// address is not loopback and the settings have no credentials.
    pub fn bind(address: SocketAddr, settings: Settings) -> Result<Self, MasterError> {
        settings.check()?;
        if !address.ip().to_canonical().is_loopback() && settings.credentials.is_none() {
            return Err(MasterError(format!(
                "{address} is not a loopback address, so listening there needs credentials"
            )));
        }
        let bind = || {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            std::io::Result::Ok(Self {
                listener,
                address,
                settings,
            })
        };
        bind().map_err(|error| MasterError(format!("cannot listen on {address}: {error}")))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs the allocator's driver and serves it until `stop` is ready. It needs a tokio runtime.
    ///
    /// Then it ends every stream and shuts the allocator down. The tasks stay in the agents'
    /// snapshots, and a framework that subscribes to a later master under its id takes them over.
    ///
    /// # Errors
    /// If the driver cannot start, or the stream of events ends first.
    pub async fn serve(
        self,
        allocator: Allocator,
        events: Events,
        stop: impl Future<Output = ()>,
    ) -> Result<(), MasterError> {
        let connections = Connections {
            listener: tokio::net::TcpListener::from_std(self.listener).map_err(MasterError::new)?,
            write_timeout: self.settings.write_timeout(),
        };
        let driver = allocator.spawn_driver(PAUSE_BETWEEN_ROUNDS);
        let driver = driver.map_err(MasterError::new)?;
        let (router, barrier) = Router::new(events);
        let context = Context::new(allocator, self.settings, self.address, barrier);
        let mut routing = tokio::spawn(router.run(Arc::clone(&context)));
        let churning = Timer::spawn(churn::run(Arc::clone(&context)));
        let (accepting, closed) = oneshot::channel::<()>();
        let serving = axum::serve(connections, routes::all(&context))
            .with_graceful_shutdown(async { drop(closed.await) });
        let serving = tokio::spawn(serving.into_future());

        let outcome = tokio::select! {
            () = stop => Ok(()),
            ended = &mut routing => Err(ended.map_or_else(MasterError::new, MasterError::new)),
        };
        tracing::info!("stopping");
        drop((accepting, churning));
        let close = move |context: &Arc<Context>, registry: &mut _| {
            membership::close(context, registry);
            context.allocator.shutdown();
            drop(driver);
        };
        context.change(close).await;
        if tokio::time::timeout(GRACE, serving).await.is_err() {
            tracing::warn!("some connections did not finish in time");
        }
        outcome
    }
}

/// Connections that fail when their client stops reading, which drops whatever they were sending.
struct Connections {
    listener: tokio::net::TcpListener,
    write_timeout: Duration,
}

impl Listener for Connections {
    type Io = Pin<Box<TimeoutWriter<TcpStream>>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        let (socket, peer) = Listener::accept(&mut self.listener).await;
        if let Err(error) = socket.set_nodelay(true) {
            tracing::debug!(%peer, %error, "records may be delayed");
        }
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(self.write_timeout));
        (Box::pin(socket), peer)
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
