//! The socket between `deskhand mcp` and a relay: one connection for every call and tool-list change.

use std::{collections::HashMap, pin::pin, sync::Arc};

use axum::{
    extract::{Request, State},
    response::Response,
};
use deskhand_protocol::{ActionError, frames::SILENCE_LIMIT};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize, de::Error as _};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Channel,
    http::{reply::Failure, upgrade},
    hub::{Hub, agent::Caller, call::CallRequest},
    limits,
    mcp::shown::{Block, Shown},
    wire::{self, Frame, Order},
};

pub const READ_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Call {
        ticket: u64,
        request: CallRequest,
    },
    /// The call need not be answered.
    Cancel {
        ticket: u64,
    },
    Ping,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tell {
    /// The first frame, and again on every change.
    Offer {
        actions: Vec<String>,
    },
    /// In place of the first, where there is no HTTP to say so.
    Refusal {
        error: ActionError,
    },
    Answer {
        ticket: u64,
        shown: Shown,
    },
    Pong,
}

impl Frame for Ask {
    fn order(&self) -> Order {
        match self {
            Self::Call { ticket, .. } => Order::Yields(Some(ticket.to_string())),
            Self::Cancel { ticket } => Order::Withdraws(ticket.to_string()),
            Self::Ping => Order::Kept,
        }
    }
}

/// A line of JSON. An answer's blocks follow it as they are, one after another.
impl Frame for Tell {
    fn order(&self) -> Order {
        match self {
            Self::Answer { .. } => Order::Yields(None),
            Self::Offer { .. } | Self::Refusal { .. } | Self::Pong => Order::Kept,
        }
    }

    fn tail(&self) -> Vec<&str> {
        let mut tail = vec!["\n"];
        if let Self::Answer { shown, .. } = self {
            tail.extend(shown.blocks.iter().flat_map(Block::parts));
        }
        tail
    }

    fn decode(text: &str) -> serde_json::Result<Self> {
        let (line, mut bodies) = text.split_once('\n').unwrap_or((text, ""));
        let mut frame = serde_json::from_str(line)?;
        if let Self::Answer { shown, .. } = &mut frame {
            for block in &mut shown.blocks {
                let split = bodies.split_at_checked(block.bytes);
                let (body, rest) =
                    split.ok_or_else(|| serde_json::Error::custom("a block is cut short"))?;
                (block.body, bodies) = (body.to_owned(), rest);
            }
        }
        Ok(frame)
    }

    fn when_too_large(self) -> Option<Self> {
        let Self::Answer { ticket, .. } = self else {
            return None;
        };
        let shown = Err(wire::too_large(limits::FRAME_BYTES)).into();
        Some(Self::Answer { ticket, shown })
    }
}

pub async fn accept(
    State(hub): State<Arc<Hub>>,
    caller: Caller,
    request: Request,
) -> Result<Response, Failure> {
    let open = caller.agent.open_stream()?;
    upgrade::accept(request, async move |connection| {
        let socket = upgrade::socket(connection, wire::config(READ_BYTES)).await;
        let _counted = open;
        let (wire, relay) = Channel::pair(limits::INBOX, limits::INBOX);
        tokio::join!(
            wire::pump(socket, wire, wire::LARGE_CHUNKS),
            serve(hub, caller, relay)
        );
    })
}

pub async fn accept_local(hub: Arc<Hub>, token: &str, stream: impl wire::local::Stream) {
    let admitted = hub.caller(token, None);
    let admitted = admitted.and_then(|caller| Ok((caller.agent.open_stream()?, caller)));
    let (wire, relay) = Channel::pair(limits::INBOX, limits::INBOX);
    let session = async move {
        match admitted {
            Ok((_counted, caller)) => serve(hub, caller, relay).await,
            Err(error) => drop(relay.tx.send(Tell::Refusal { error }).await),
        }
    };
    tokio::join!(wire::local::pump(stream, wire), session);
}

/// Calls that still run when this returns are cancelled.
async fn serve(hub: Arc<Hub>, caller: Caller, mut channel: Channel<Tell, Ask>) {
    let mut offers = pin!(caller.agent.offers());
    let mut calls = JoinSet::new();
    let mut cancels = HashMap::new();
    let mut heard = Instant::now();
    let mut tell = Some(Tell::Offer {
        actions: caller.agent.offered(),
    });
    loop {
        if let Some(frame) = tell
            && channel.tx.send_timeout(frame, SILENCE_LIMIT).await.is_err()
        {
            return;
        }
        tell = tokio::select! {
            biased;
            Some(actions) = offers.next() => Some(Tell::Offer { actions }),
            Some(done) = calls.join_next() => done.ok().map(|(ticket, shown)| {
                cancels.remove(&ticket);
                Tell::Answer { ticket, shown }
            }),
            () = caller.revoked.cancelled(), if calls.is_empty() => return,
            () = hub.closing.cancelled(), if calls.is_empty() => return,
            ask = channel.rx.recv() => {
                // After this process has stood still, the client has given up on what is waiting.
                if heard.elapsed() > SILENCE_LIMIT {
                    return;
                }
                heard = Instant::now();
                match ask {
                    Some(Ask::Call { ticket, request }) => {
                        let (hub, caller, cancel) = (hub.clone(), caller.clone(), CancellationToken::new());
                        cancels.insert(ticket, cancel.clone());
                        calls.spawn(async move { (ticket, hub.call(&caller, request, cancel).await.into()) });
                        None
                    }
                    Some(Ask::Cancel { ticket }) => {
                        cancels.get(&ticket).inspect(|cancel| cancel.cancel());
                        None
                    }
                    Some(Ask::Ping) => Some(Tell::Pong),
                    None => return,
                }
            }
            () = sleep_until(heard + SILENCE_LIMIT) => return,
        };
    }
}
