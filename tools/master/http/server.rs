//! Listening, serving and stopping.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use super::connections::Connections;
use crate::master::error::MasterError;
use crate::master::frameworks::context::{Context, Registry};
use crate::master::frameworks::failover;
use crate::master::settings::Settings;
use crate::master::simulation::churn::{Churn, TICK};
use crate::master::timer::Timer;
use apportion::{Allocator, Events};

/// How long the master takes at most to stop, and so how long requests in progress have to finish.
const GRACE: Duration = Duration::from_secs(2);

/// A master that has its port, and has yet to serve.
#[derive(Debug)]
pub(crate) struct Master {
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
    pub(crate) fn bind(address: SocketAddr, settings: Settings) -> Result<Self, MasterError> {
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
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs the allocator's driver and serves it until `stop` is ready. It needs a tokio runtime.
    ///
    /// Then it ends every stream and shuts the allocator down. The tasks stay in the agents'
    /// snapshots, and a framework that subscribes to a later master under its id takes them over.
    ///
    /// `POST /simulate/failover` shuts `allocator` down early, and serves a new one in its place.
    ///
    /// # Errors
    /// If the driver cannot start, or the stream of events ends first.
    pub(crate) async fn serve(
        self,
        allocator: Allocator,
        events: Events,
        stop: impl Future<Output = ()>,
    ) -> Result<(), MasterError> {
        let listener =
            tokio::net::TcpListener::from_std(self.listener).map_err(MasterError::new)?;
        let (failures, mut failed) = mpsc::unbounded_channel();
        let context = Context::new((allocator, events), self.settings, self.address, failures)?;
        let churning = Timer::spawn(churn(Arc::clone(&context)));
        let mut connections = Connections::new(&context);

        let outcome = tokio::select! {
            () = stop => Ok(()),
            Some(error) = failed.recv() => Err(error),
            never = connections.accept_from(listener) => match never {},
        };
        tracing::info!("stopping");
        drop(churning);
        let close = context.change(|context, registry| failover::close(context, registry));
        let finish = async { tokio::join!(close, connections.finish()) };
        if tokio::time::timeout(GRACE, finish).await.is_err() {
            tracing::warn!("some requests did not finish in time");
        }
        outcome
    }
}

async fn churn(context: Arc<Context>) {
    let rate = context.settings.churn;
    if rate == 0.0 {
        return;
    }
    let mut churn =
        (context.read_cluster(move |_, leader| Churn::new(rate, &leader.allocator))).await;
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let tick = |context: &Arc<Context>, registry: &mut Registry| {
            context.with_agents(|agents| churn.tick(agents, &mut registry.machines));
            churn
        };
        churn = context.change(tick).await;
    }
}
