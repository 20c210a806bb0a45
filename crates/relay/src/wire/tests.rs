use deskhand_protocol::{
    AgentId, CallId,
    frames::{Call, DeviceFrame, KillCause, RelayFrame},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
use tokio_tungstenite::tungstenite::protocol::Role;

use super::*;
use crate::{DeviceChannel, tools::object};

/// Two ends of a connection whose buffers would swallow any frame whole.
async fn sockets() -> [WebSocketStream<DuplexStream>; 2] {
    let (client, server) = duplex(64 << 20);
    let socket = |stream, role| WebSocketStream::from_raw_socket(stream, role, Some(config(4096)));
    [
        socket(client, Role::Client).await,
        socket(server, Role::Server).await,
    ]
}

fn pumped<Out: Frame, In: Frame>(socket: WebSocketStream<DuplexStream>) -> Channel<Out, In> {
    let (near, far) = Channel::pair(256, 256);
    tokio::spawn(pump(socket, far, SMALL_CHUNKS));
    near
}

async fn link() -> (DeviceChannel, Channel<RelayFrame, DeviceFrame>) {
    let [client, server] = sockets().await;
    (pumped(client), pumped(server))
}

fn pumped_locally<Out: Frame, In: Frame>(stream: DuplexStream) -> Channel<Out, In> {
    let (near, far) = Channel::pair(256, 256);
    tokio::spawn(local::pump(stream, far));
    near
}

/// Over a WebSocket, and over a local stream that takes a few bytes at a time.
async fn both_links() -> [(DeviceChannel, Channel<RelayFrame, DeviceFrame>); 2] {
    let (one, other) = duplex(1001);
    [link().await, (pumped_locally(one), pumped_locally(other))]
}

fn result(ticket: u64, characters: usize) -> DeviceFrame {
    DeviceFrame::Result {
        ticket,
        activity_id: None,
        outcome: Ok(object(json!({ "content": "中".repeat(characters) })).into()),
    }
}

fn call(id: &str, bytes: usize) -> RelayFrame {
    RelayFrame::Call(Call {
        ticket: 1,
        agent: AgentId("a".into()),
        call_id: CallId(id.into()),
        action: "act".into(),
        arguments: object(json!({ "content": "x".repeat(bytes) })),
        timeout_ms: 1,
        dry_run: false,
        reason: None,
    })
}

fn kill(id: &str) -> RelayFrame {
    RelayFrame::Kill {
        agent: AgentId("a".into()),
        call_id: CallId(id.into()),
        cause: KillCause::Cancelled,
    }
}

#[tokio::test]
async fn frames_of_any_size_arrive_whole_and_once() {
    for (device, mut relay) in both_links().await {
        let mut random = StdRng::seed_from_u64(1);
        let sizes: Vec<_> = (0..40)
            .map(|_| random.random_range(0..SMALL_CHUNKS * 2))
            .collect();
        for (ticket, size) in (0..).zip(&sizes) {
            device.tx.send(result(ticket, *size)).await.unwrap();
        }
        drop(device);
        let mut arrived = Vec::new();
        while let Some(frame) = relay.rx.recv().await {
            let DeviceFrame::Result { ticket, .. } = frame else {
                panic!("not a result")
            };
            assert!(frame == result(ticket, sizes[ticket as usize]));
            arrived.push(ticket);
        }
        arrived.sort_unstable();
        assert_eq!(arrived, Vec::from_iter(0..40));
    }
}

#[tokio::test]
async fn a_ping_waits_behind_one_window_of_a_large_frame_at_most() {
    let [client, mut raw] = sockets().await;
    let device: DeviceChannel = pumped(client);
    device.tx.send(result(1, 1 << 20)).await.unwrap();
    for _ in 0..WINDOW {
        assert!(raw.next().await.unwrap().unwrap().is_binary());
    }
    device.tx.send(DeviceFrame::Ping).await.unwrap();
    assert_eq!(
        raw.next().await.unwrap().unwrap(),
        Message::text(r#"{"type":"ping"}"#)
    );
}

#[tokio::test]
async fn smaller_results_overtake_a_large_one() {
    let (device, mut relay) = link().await;
    for (ticket, size) in [(1, 1 << 20), (2, SMALL_CHUNKS), (3, 1)] {
        device.tx.send(result(ticket, size)).await.unwrap();
    }
    for (ticket, size) in [(3, 1), (2, SMALL_CHUNKS), (1, 1 << 20)] {
        assert!(relay.rx.recv().await == Some(result(ticket, size)));
    }
}

#[tokio::test]
async fn a_kill_withdraws_its_own_call_in_transit_and_overtakes_others() {
    let (mut device, relay) = link().await;
    for frame in [
        call("killed", 1 << 20),
        call("kept", 1 << 20),
        kill("killed"),
        call("next", 2 << 20),
    ] {
        relay.tx.send(frame).await.unwrap();
    }
    drop(relay);
    for expected in [
        Some(kill("killed")),
        Some(call("kept", 1 << 20)),
        Some(call("next", 2 << 20)),
        None,
    ] {
        assert!(device.rx.recv().await == expected);
    }
}

#[tokio::test]
async fn an_oversized_result_becomes_an_error_and_the_link_lives_on() {
    for (device, mut relay) in both_links().await {
        device
            .tx
            .send(result(7, limits::FRAME_BYTES / 3 + 1))
            .await
            .unwrap();
        let expected = DeviceFrame::Result {
            ticket: 7,
            activity_id: None,
            outcome: Err(too_large(limits::FRAME_BYTES)),
        };
        assert_eq!(relay.rx.recv().await, Some(expected));
        device.tx.send(DeviceFrame::Ping).await.unwrap();
        assert_eq!(relay.rx.recv().await, Some(DeviceFrame::Ping));
    }
}

#[tokio::test]
async fn malformed_input_ends_the_link() {
    for bad in [
        Message::text("{"),
        Message::binary(vec![MORE]),
        Message::binary(vec![MORE, LANES as u8]),
        Message::binary(vec![ACK, 0]),
        Message::binary(vec![LAST, 0, 0xff]),
    ] {
        let [mut raw, server] = sockets().await;
        let mut relay: Channel<RelayFrame, DeviceFrame> = pumped(server);
        raw.send(bad).await.unwrap();
        assert_eq!(relay.rx.recv().await, None);
    }
}

#[tokio::test]
async fn malformed_input_ends_a_local_link() {
    let oversized = (limits::FRAME_BYTES as u32 + 1).to_be_bytes();
    for bad in [
        &oversized[..],
        b"\0\0\0\x01{",
        b"\0\0\0\x01\xff",
        b"\0\0\0\0",
    ] {
        let (mut raw, server) = duplex(64);
        let mut relay: Channel<RelayFrame, DeviceFrame> = pumped_locally(server);
        raw.write_all(bad).await.unwrap();
        assert_eq!(relay.rx.recv().await, None);
    }
}

#[test]
fn a_newer_desktop_is_understood_well_enough_to_be_answered() {
    let decode = |frame: serde_json::Value| DeviceFrame::decode(&frame.to_string()).unwrap();
    assert!(matches!(
        decode(json!({"type": "hello", "protocol": 2})),
        DeviceFrame::Hello { protocol: 2, .. }
    ));
    assert_eq!(decode(json!({"type": "novelty"})), DeviceFrame::Unknown);
    let novel = json!({"type": "result", "ticket": 3, "outcome": {"Err": {"code": "NOVEL", "message": ""}}});
    assert!(matches!(
        decode(novel),
        DeviceFrame::Result {
            ticket: 3,
            outcome: Err(_),
            ..
        }
    ));
}

#[test]
fn any_run_of_chunks_is_refused_or_gives_exactly_what_its_lane_was_sent() {
    let mut random = StdRng::seed_from_u64(1);
    let flow = Flow {
        window: Semaphore::new(0),
        acks_owed: Semaphore::new(0),
    };
    let mut lanes = Default::default();
    let mut sent = std::collections::HashMap::<u8, Vec<u8>>::new();
    for _ in 0..20_000 {
        let length = random.random_range(0..6);
        let message: Vec<u8> = (0..length).map(|_| random.random_range(0..6)).collect();
        let has_room = flow.window.available_permits() < WINDOW;
        let expected = match message[..] {
            [_, lane, ..] if usize::from(lane) >= LANES => None,
            [ACK, _, ..] if has_room => Some(None),
            [ABANDON, lane, ..] => Some(sent.remove(&lane).and(None)),
            [kind @ (MORE | LAST), lane, ref bytes @ ..] => {
                sent.entry(lane).or_default().extend(bytes);
                Some((kind == LAST).then(|| sent.remove(&lane).unwrap()))
            }
            _ => None,
        };
        let assembled = assemble(&mut lanes, &message, &flow);
        assert_eq!(assembled.ok(), expected, "{message:?}");
    }
}
