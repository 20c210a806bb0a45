//! `deskhand mcp`: MCP on standard input and output, for a relay that comes and goes.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use deskhand_protocol::{
    ActionError, ErrorCode, RelayUrl,
    frames::{HEARTBEAT, SILENCE_LIMIT},
};
use futures_util::{Stream, future::BoxFuture, stream};
use parking_lot::Mutex;
use rmcp::{ServiceExt, service::ServerInitializeError};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, interval_at, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{ClientError, lines::Lines, transport};
use crate::{
    Channel, LocalStream,
    hub::{
        call::{CallRequest, explain},
        flight::lost,
    },
    limits,
    mcp::{Backend, Server, shown::Shown},
    routes,
    session::{Ask, Tell},
    wire,
};

/// How long a tool list waits for a connection, since many clients never ask for it again.
const LISTING_PATIENCE: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(2);

/// The way to an agent's relay.
pub enum Way {
    Url(RelayUrl),
    /// Given the token, opens a stream to [`Relay::serve_session`](crate::Relay::serve_session).
    Local(Box<dyn Fn(String) -> Opening + Send + Sync>),
}

type Opening = BoxFuture<'static, io::Result<Box<dyn LocalStream>>>;

/// Serves MCP on stdio as the agent that `token` belongs to, until standard input ends.
pub async fn mcp_stdio(way: Way, token: String) -> Result<(), ClientError> {
    let remote = Arc::new(Remote {
        way,
        token,
        latest: tokio::sync::Mutex::default(),
        offered: watch::Sender::default(),
        tickets: AtomicU64::new(0),
    });
    let _connecting = AbortOnDropHandle::new(tokio::spawn(remote.clone().stay_connected()));
    match Server(remote).serve(Lines::standard()).await {
        Ok(server) => server
            .waiting()
            .await
            .map(drop)
            .map_err(|error| ClientError::Stdio(error.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => Err(ClientError::Stdio(
            "the client did not begin with `initialize`".into(),
        )),
        Err(error) => Err(ClientError::Stdio(error.to_string())),
    }
}

struct Remote {
    way: Way,
    token: String,
    /// Locked while an attempt is under way.
    latest: tokio::sync::Mutex<Option<Attempt>>,
    offered: watch::Sender<Vec<String>>,
    tickets: AtomicU64,
}

struct Attempt {
    ended: Instant,
    outcome: Result<Arc<Connection>, ActionError>,
}

struct Connection {
    tx: mpsc::Sender<Ask>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Shown>>>,
    closed: CancellationToken,
}

impl Remote {
    async fn stay_connected(self: Arc<Self>) {
        let mut pause = FIRST_RETRY;
        loop {
            if let Ok(connection) = self.connection().await {
                connection.closed.cancelled().await;
                pause = FIRST_RETRY;
            }
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }

    /// The open connection, or else the outcome of an attempt that ends after now.
    async fn connection(&self) -> Result<Arc<Connection>, ActionError> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        let usable = latest.as_ref().filter(|attempt| match &attempt.outcome {
            Ok(connection) => !connection.closed.is_cancelled(),
            Err(_) => attempt.ended > asked,
        });
        if let Some(attempt) = usable {
            return attempt.outcome.clone();
        }
        // Boxed, or every call's future would be kilobytes larger, and it is moved many times.
        let outcome = Box::pin(self.connect()).await;
        let ended = Instant::now();
        latest.insert(Attempt { ended, outcome }).outcome.clone()
    }

    async fn open(&self) -> Result<Channel<Ask, Tell>, ActionError> {
        match &self.way {
            Way::Url(relay) => {
                let chunk = match relay.is_loopback() {
                    true => wire::LARGE_CHUNKS,
                    false => wire::SMALL_CHUNKS,
                };
                let dialed = transport::dial(relay, routes::SESSION, &self.token, chunk).await;
                dialed.map_err(ClientError::before_call)
            }
            Way::Local(open) => {
                let opened = timeout(limits::GREETING, open(self.token.clone())).await;
                let opened = opened.map_err(|_| absent("Deskhand does not answer."))?;
                let stream =
                    opened.map_err(|_| absent("Deskhand is not running on this computer."))?;
                let (near, far) = Channel::pair(limits::OUTBOX, limits::INBOX);
                tokio::spawn(wire::local::pump(stream, far));
                Ok(near)
            }
        }
    }

    async fn connect(&self) -> Result<Arc<Connection>, ActionError> {
        let Channel { tx, mut rx } = self.open().await?;
        let actions = match timeout(limits::GREETING, rx.recv()).await {
            Ok(Some(Tell::Offer { actions })) => actions,
            Ok(Some(Tell::Refusal { error })) => return Err(error),
            _ => return Err(absent("The relay does not answer.")),
        };
        offer(&self.offered, actions);
        let connection = Arc::new(Connection {
            tx,
            waiting: Mutex::default(),
            closed: CancellationToken::new(),
        });
        tokio::spawn(connection.clone().listen(rx, self.offered.clone()));
        Ok(connection)
    }

    async fn forward(
        &self,
        request: CallRequest,
        cancel: CancellationToken,
    ) -> Result<Shown, ActionError> {
        request.measure()?;
        let cancelled = || ErrorCode::Cancelled.because("The call was cancelled.");
        let connection = cancel
            .run_until_cancelled(self.connection())
            .await
            .ok_or_else(cancelled)??;
        let ticket = self.tickets.fetch_add(1, Relaxed);
        let (answer, answered) = oneshot::channel();
        connection.waiting.lock().insert(ticket, answer);
        connection.tx.send(Ask::Call { ticket, request }).await.ok();
        let outcome = tokio::select! {
            biased;
            Ok(shown) = answered => return Ok(shown),
            () = connection.closed.cancelled() => lost("The connection to Deskhand was lost"),
            () = cancel.cancelled() => {
                connection.tx.send(Ask::Cancel { ticket }).await.ok();
                cancelled()
            }
        };
        connection.waiting.lock().remove(&ticket);
        Err(outcome)
    }
}

fn absent(why: &str) -> ActionError {
    ErrorCode::NotConnected.because(format!("{why} Ask the user to open Deskhand."))
}

fn offer(offered: &watch::Sender<Vec<String>>, actions: Vec<String>) {
    if *offered.borrow() != actions {
        offered.send_replace(actions);
    }
}

impl Connection {
    async fn listen(
        self: Arc<Self>,
        mut rx: mpsc::Receiver<Tell>,
        offered: watch::Sender<Vec<String>>,
    ) {
        let mut heard = Instant::now();
        let mut heartbeat = interval_at(heard + HEARTBEAT, HEARTBEAT);
        loop {
            tokio::select! {
                biased;
                tell = rx.recv() => {
                    heard = Instant::now();
                    match tell {
                        Some(Tell::Answer { ticket, shown }) => {
                            self.waiting.lock().remove(&ticket).map(|answer| answer.send(shown));
                        }
                        Some(Tell::Offer { actions }) => offer(&offered, actions),
                        Some(Tell::Pong) => {}
                        Some(Tell::Refusal { .. }) | None => break,
                    }
                }
                _ = heartbeat.tick() => {
                    if heard.elapsed() > SILENCE_LIMIT || self.tx.try_send(Ask::Ping).is_err() {
                        break;
                    }
                }
            }
        }
        offer(&offered, Vec::new());
        self.closed.cancel();
    }
}

impl Backend for Arc<Remote> {
    async fn offered(&self) -> Vec<String> {
        timeout(LISTING_PATIENCE, self.connection()).await.ok();
        self.offered.borrow().clone()
    }

    fn changes(&self) -> Result<impl Stream<Item = ()> + Send + use<>, ActionError> {
        Ok(stream::unfold(
            self.offered.subscribe(),
            |mut offered| async move { offered.changed().await.ok().map(|()| ((), offered)) },
        ))
    }

    async fn call(&self, request: CallRequest, cancel: CancellationToken) -> Shown {
        let id = request.id.clone();
        let shown = self.forward(request, cancel).await;
        shown.unwrap_or_else(|error| Err(explain(error, &id)).into())
    }
}
