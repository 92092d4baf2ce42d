//! Accepting connections, and closing those that would keep others out.
//!
//! A new connection is always accepted. If there are too many, or the process has no descriptor
//! left, the one that has gone longest without a request is closed to make room. Streams, and the
//! connection of each framework's last call, are spared. So idle connections cannot keep `/health`
//! from answering, or a framework from launching.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio_io_timeout::TimeoutWriter;

use super::reading::{Phase, Progress, WatchedReader, until_closed};
use super::routes;
use crate::master::frameworks::context::Context;
use crate::master::limits::{MAX_CONNECTIONS, MAX_HEAD_BYTES, MAX_HEAD_WAIT};
use crate::master::wire::outbox::KeepOpen;

/// How often slow heads are looked for, and closed connections are logged.
const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// The pause after a failure to accept that no closing can cure.
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(50);

struct Activity {
    progress: Mutex<Progress>,
    keep_open: KeepOpen,
}

/// The open connections, each served by a task of its own.
pub(super) struct Connections {
    context: Arc<Context>,
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Arc<Activity>)>,
    stopping: watch::Sender<()>,
    /// Since the last sweep.
    closed_for_room: usize,
}

impl Connections {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: Arc::clone(context),
            tasks: JoinSet::new(),
            open: HashMap::new(),
            stopping: watch::Sender::new(()),
            closed_for_room: 0,
        }
    }

    pub(super) async fn accept_from(&mut self, listener: TcpListener) -> Infallible {
        let mut sweeps = tokio::time::interval(SWEEP_EVERY);
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => self.add(socket).await,
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    // Most likely there is no descriptor left.
                    Err(error) => if !self.make_room().await {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
                    },
                },
                _ = self.reap(), if !self.tasks.is_empty() => {}
                _ = sweeps.tick() => self.sweep(),
            }
        }
    }

    /// Lets each connection finish the request that it is in, and waits until all have closed.
    pub(super) async fn finish(&mut self) {
        self.stopping.send_replace(());
        while self.reap().await.is_some() {}
    }

    /// Waits for a connection to end, and forgets it.
    async fn reap(&mut self) -> Option<Id> {
        let ended = self.tasks.join_next_with_id().await?;
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.open.remove(&id);
        Some(id)
    }

    async fn add(&mut self, socket: TcpStream) {
        if self.open.len() >= MAX_CONNECTIONS {
            self.make_room().await;
        }
        let activity = Arc::new(Activity {
            progress: Mutex::new(Progress::new()),
            keep_open: KeepOpen::default(),
        });
        let (context, stopping) = (Arc::clone(&self.context), self.stopping.subscribe());
        let task = (self.tasks).spawn(serve(socket, context, Arc::clone(&activity), stopping));
        self.open.insert(task.id(), (task, activity));
    }

    /// Closes one connection, and waits until its descriptor is free. False if all are spared.
    async fn make_room(&mut self) -> bool {
        let open = self.open.values();
        let closable = open.filter(|(_, activity)| !activity.keep_open.is_held_elsewhere());
        let Some((task, _)) = closable.min_by_key(|(_, activity)| activity.progress.lock().since)
        else {
            return false;
        };
        let closed = task.id();
        task.abort();
        self.closed_for_room += 1;
        while self.reap().await.is_some_and(|id| id != closed) {}
        true
    }

    fn sweep(&mut self) {
        let (for_room, mut slow) = (std::mem::take(&mut self.closed_for_room), 0);
        for (task, activity) in self.open.values() {
            let Progress { phase, since, .. } = *activity.progress.lock();
            if phase == Phase::ReadingHead && since.elapsed() > MAX_HEAD_WAIT {
                task.abort();
                slow += 1;
            }
        }
        if for_room + slow > 0 {
            let open = self.open.len();
            tracing::warn!(
                for_room,
                with_slow_headers = slow,
                open,
                "closed connections"
            );
        }
    }
}

async fn serve(
    socket: TcpStream,
    context: Arc<Context>,
    activity: Arc<Activity>,
    mut stopping: watch::Receiver<()>,
) {
    if let Err(error) = socket.set_nodelay(true) {
        tracing::debug!(%error, "records may be delayed");
    }
    let (socket, writer) = socket.into_split();
    let (context, activity) = (&context, &*activity);
    // A client that stops reading fails its connection, which drops whatever that was sending.
    let mut writer = TimeoutWriter::new(writer);
    writer.set_timeout(Some(context.settings.write_timeout()));
    let reader = WatchedReader::new(socket.as_ref(), &activity.progress);
    let both_ways = pin!(tokio::io::join(reader, writer));
    let stream_began = &Notify::new();
    let service = service_fn(|request: Request<Incoming>| {
        let mut progress = activity.progress.lock();
        progress.begin(Phase::Handling);
        progress.body_left = request.body().size_hint().exact().unwrap_or(0);
        async move {
            let reply = routes::answer(context, request, &activity.keep_open).await;
            activity.progress.lock().begin(Phase::Answered);
            if reply.body().size_hint().exact().is_none() {
                stream_began.notify_one();
            }
            Ok::<_, Infallible>(reply)
        }
    });
    // A client that closes its side still gets its reply. A stream has no end, so there that means it has left.
    let left_its_stream = async {
        stream_began.notified().await;
        until_closed(socket.as_ref()).await
    };
    let mut connection = pin!(
        http1::Builder::new()
            .half_close(true)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(both_ways), service)
    );
    let outcome = tokio::select! {
        biased;
        outcome = &mut connection => outcome,
        _ = left_its_stream => Ok(()),
        _ = stopping.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection failed");
    }
}
