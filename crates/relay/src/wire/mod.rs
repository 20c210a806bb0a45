//! Carries frames over a WebSocket so that a small one never waits behind a large one.
//!
//! A small frame is one text message. A large one is cut into binary messages of
//! `[kind, lane, bytes...]`, which the receiver acknowledges. Only a few are ever unacknowledged, so
//! no buffer between the two ends, in a kernel or a proxy, can fill up with them.

mod device;
pub mod local;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, io, mem, time::Duration};

use bytes::Bytes;
use deskhand_protocol::{ActionError, ErrorCode, frames::SILENCE_LIMIT};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Semaphore, mpsc},
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, protocol::WebSocketConfig},
};

use crate::{Channel, json, limits};

const MORE: u8 = 0;
const LAST: u8 = 1;
const ABANDON: u8 = 2;
const ACK: u8 = 3;
/// Large frames under way at once.
const LANES: usize = 4;
/// Chunks sent but not acknowledged.
const WINDOW: usize = 8;
const MESSAGE_BYTES: usize = 2 << 20;
/// How long a closing link waits for its last frames to be read.
pub const LINGER: Duration = Duration::from_secs(2);

/// A chunk size that keeps a slow uplink responsive.
pub const SMALL_CHUNKS: usize = 32 << 10;
/// A chunk size for a fast link, where the cost is in system calls.
pub const LARGE_CHUNKS: usize = 512 << 10;

/// Names a call, so that its kill can find it while it is still being sent.
pub type CallKey = String;

/// How a frame relates to the ones around it.
#[derive(PartialEq)]
pub enum Order {
    /// Nothing sent after it arrives before it.
    Kept,
    /// If large, later frames overtake it.
    Yields(Option<CallKey>),
    /// Withdraws that call if it is still being sent, since overtaking it would let it run.
    Withdraws(CallKey),
}

pub trait Frame: Serialize + DeserializeOwned + Send + 'static {
    fn order(&self) -> Order;

    /// Text that follows its JSON as it is.
    fn tail(&self) -> Vec<&str> {
        Vec::new()
    }

    fn encode(&self) -> String {
        let mut text = json::text(self);
        text.extend(self.tail());
        text
    }

    fn decode(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// What to send in its place if it is past [`limits::FRAME_BYTES`].
    fn when_too_large(self) -> Option<Self> {
        None
    }
}

impl<F: Frame> Frame for Box<F> {
    fn order(&self) -> Order {
        F::order(self)
    }

    fn tail(&self) -> Vec<&str> {
        F::tail(self)
    }

    fn decode(text: &str) -> serde_json::Result<Self> {
        F::decode(text).map(Box::new)
    }

    fn when_too_large(self) -> Option<Self> {
        F::when_too_large(*self).map(Box::new)
    }
}

pub fn too_large(limit: usize) -> ActionError {
    ErrorCode::ResultTooLarge.because(format!(
        "The action ran, but its answer is larger than the {} this connection carries. Ask for less, with a smaller maxBytes, limit or maxEdge.", limits::in_words(limit)
    ))
}

/// `read_bytes` is allocated for as long as the socket is open.
pub fn config(read_bytes: usize) -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(read_bytes)
        .max_message_size(Some(MESSAGE_BYTES))
        .max_frame_size(Some(MESSAGE_BYTES))
}

/// Sends what `channel` receives and delivers what the socket does, until either closes.
pub async fn pump<S, Out, In>(socket: WebSocketStream<S>, channel: Channel<In, Out>, chunk: usize)
where
    S: AsyncRead + AsyncWrite + Unpin,
    Out: Frame,
    In: Frame,
{
    let Channel { tx, rx } = channel;
    let (sink, stream) = socket.split();
    let flow = Flow {
        window: Semaphore::new(WINDOW),
        acks_owed: Semaphore::new(0),
    };
    let mut reading = std::pin::pin!(read(stream, &tx, &flow));
    tokio::select! {
        _ = &mut reading => {}
        // Closing with unread input resets the connection, which can discard our last frame.
        _ = write(sink, rx, &flow, chunk) => drop(timeout(LINGER, reading).await),
        () = abandoned(&tx) => {}
    }
}

/// Nobody has listened for a while, and the peer still has not taken what is left to send.
async fn abandoned<In>(deliver: &mpsc::Sender<In>) {
    deliver.closed().await;
    tokio::time::sleep(LINGER).await;
}

struct Flow {
    window: Semaphore,
    acks_owed: Semaphore,
}

fn broken(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> tungstenite::Error {
    io::Error::other(why).into()
}

async fn read<In: Frame>(
    mut stream: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    deliver: &mpsc::Sender<In>,
    flow: &Flow,
) -> tungstenite::Result<()> {
    let mut lanes: [Vec<u8>; LANES] = Default::default();
    while let Some(message) = stream.next().await {
        let frame = match message? {
            Message::Text(text) => In::decode(&text),
            Message::Binary(bytes) => match assemble(&mut lanes, &bytes, flow)? {
                Some(whole) => In::decode(simdutf8::basic::from_utf8(&whole).map_err(broken)?),
                None => continue,
            },
            Message::Close(_) => break,
            _ => continue,
        };
        // Once nobody listens, input is still read, for as long as the link lingers.
        let _ = deliver.send(frame.map_err(broken)?).await;
    }
    Ok(())
}

fn assemble(
    lanes: &mut [Vec<u8>; LANES],
    message: &[u8],
    flow: &Flow,
) -> tungstenite::Result<Option<Vec<u8>>> {
    let [kind, lane, bytes @ ..] = message else {
        return Err(broken("a chunk has no header"));
    };
    let lane = lanes
        .get_mut(usize::from(*lane))
        .ok_or_else(|| broken("no such lane"))?;
    match *kind {
        ACK if flow.window.available_permits() < WINDOW => flow.window.add_permits(1),
        ABANDON => *lane = Vec::new(),
        MORE | LAST if lane.len() + bytes.len() <= limits::FRAME_BYTES => {
            if lane.is_empty() {
                // Growing would copy what has come so far.
                lane.reserve(4 * bytes.len());
            }
            lane.extend_from_slice(bytes);
            flow.acks_owed.add_permits(1);
        }
        _ => return Err(broken("an unexpected or oversized chunk")),
    }
    Ok((*kind == LAST).then(|| mem::take(lane)))
}

struct Transfer {
    call: Option<CallKey>,
    rest: Bytes,
    /// Taken with the first chunk.
    lane: Option<u8>,
}

/// Large frames being sent. The first [`LANES`] take turns.
#[derive(Default)]
struct Transfers(VecDeque<Transfer>);

impl Transfers {
    fn next_chunk(&mut self, size: usize) -> Option<Message> {
        let mut transfer = self.0.pop_front()?;
        let is_free = |lane: &u8| self.0.iter().all(|other| other.lane != Some(*lane));
        let lane = transfer.lane.or_else(|| (0..LANES as u8).find(is_free))?;
        let bytes = transfer.rest.split_to(size.min(transfer.rest.len()));
        let kind = if transfer.rest.is_empty() { LAST } else { MORE };
        if kind == MORE {
            transfer.lane = Some(lane);
            self.0.insert(self.0.len().min(LANES - 1), transfer);
        }
        Some(Message::binary([&[kind, lane], &bytes[..]].concat()))
    }

    /// Returns the messages that tell the receiver to discard what it has of that call.
    fn withdraw(&mut self, call: &CallKey) -> Vec<Message> {
        let mut notices = Vec::new();
        self.0.retain(|transfer| {
            let matches = transfer.call.as_ref() == Some(call);
            if let (true, Some(lane)) = (matches, transfer.lane) {
                notices.push(Message::binary(vec![ABANDON, lane]));
            }
            !matches
        });
        notices
    }

    /// Returns the messages to send at once.
    fn accept(&mut self, frame: impl Frame, chunk: usize) -> tungstenite::Result<Vec<Message>> {
        let order = frame.order();
        let mut text = frame.encode();
        if text.len() > limits::FRAME_BYTES {
            let smaller = frame.when_too_large();
            let smaller = smaller.ok_or_else(|| broken("an oversized frame"))?;
            text = smaller.encode();
        }
        let mut messages = match order {
            Order::Yields(call) if text.len() > chunk => {
                let backlog: usize = self.0.iter().map(|transfer| transfer.rest.len()).sum();
                if backlog > limits::BACKLOG_BYTES {
                    return Err(broken("the peer takes no chunks"));
                }
                self.0.push_back(Transfer {
                    call,
                    rest: text.into(),
                    lane: None,
                });
                return Ok(Vec::new());
            }
            Order::Withdraws(call) => self.withdraw(&call),
            Order::Kept | Order::Yields(_) => Vec::new(),
        };
        messages.push(Message::text(text));
        Ok(messages)
    }
}

async fn write<Out: Frame>(
    mut sink: impl Sink<Message, Error = tungstenite::Error> + Unpin,
    mut frames: mpsc::Receiver<Out>,
    flow: &Flow,
    chunk: usize,
) -> tungstenite::Result<()> {
    let mut transfers = Transfers::default();
    let mut open = true;
    while open || !transfers.0.is_empty() {
        let messages = tokio::select! {
            biased;
            Ok(owed) = flow.acks_owed.acquire() => {
                owed.forget();
                let others = flow.acks_owed.forget_permits(WINDOW);
                vec![Message::binary(vec![ACK, 0]); 1 + others]
            }
            // Chunks come first so that small frames cannot starve them. The window is what
            // keeps them from delaying small frames.
            Ok(room) = flow.window.acquire(), if !transfers.0.is_empty() => {
                room.forget();
                let mut messages = Vec::from_iter(transfers.next_chunk(chunk));
                for _ in 0..frames.len() {
                    let Ok(frame) = frames.try_recv() else { break };
                    messages.extend(transfers.accept(frame, chunk)?);
                }
                messages
            }
            frame = frames.recv(), if open => match frame {
                Some(frame) => transfers.accept(frame, chunk)?,
                None => {
                    open = false;
                    continue;
                }
            },
        };
        let sending = async {
            for message in messages {
                sink.feed(message).await?;
            }
            sink.flush().await
        };
        timeout(SILENCE_LIMIT, sending).await.map_err(broken)??;
    }
    sink.close().await
}
