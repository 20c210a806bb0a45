//! The private local socket: one JSON `Request` line in, one reply line out. Or else
//! `deskhand mcp` greets it with an agent's token, and it becomes that agent's session.

use std::{
    io::{self, BufRead, Write},
    time::Duration,
};

use deskhand_host::os::{self, ControlListener};
use deskhand_relay::LocalStream;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{ControlError, ControlErrorKind, Reply, Request};
use crate::{Home, Runtime};

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const SESSION: &str = "session ";

pub async fn serve(listener: ControlListener, runtime: Runtime) {
    loop {
        match listener.accept().await {
            Ok(stream) => drop(tokio::spawn(answer(stream, runtime.clone()))),
            // Out of descriptors, or a stranger: neither is a reason to stop listening.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn answer(mut stream: impl LocalStream, runtime: Runtime) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_REQUEST_BYTES))
        .read_until(b'\n', &mut line)
        .await?;
    if let Some(token) = line.strip_prefix(SESSION.as_bytes()) {
        let token: String = serde_json::from_slice(token)?;
        runtime.embedded().serve_session(&token, stream).await;
        return Ok(());
    }
    let reply = match serde_json::from_slice(&line) {
        Ok(request) => runtime.request(request).await,
        Err(error) => Err(mismatch(&error)),
    };
    let mut line = serde_json::to_vec(&reply)?;
    line.push(b'\n');
    stream.write_all(&line).await?;
    stream.flush().await
}

fn mismatch(error: &serde_json::Error) -> ControlError {
    ControlErrorKind::Invalid.because(format!(
        "The running Deskhand and this command do not understand each other ({error}). If you have just updated, restart Deskhand."
    ))
}

/// Nothing more may be sent until the relay has spoken.
pub async fn open_session(home: Home, token: String) -> io::Result<Box<dyn LocalStream>> {
    // Connecting can wait on a desktop that hangs.
    let connect = move || os::connect_control_polled(home.path());
    let mut stream = tokio::task::spawn_blocking(connect).await??;
    let greeting = format!("{SESSION}{}\n", serde_json::json!(token));
    stream.write_all(greeting.as_bytes()).await?;
    Ok(Box::new(stream))
}

/// Sends one request to the runtime of this home, and waits for its reply.
pub fn send(home: &Home, request: &Request) -> Result<Reply, ControlError> {
    let mut line =
        serde_json::to_vec(request).map_err(|error| ControlErrorKind::Invalid.because(error))?;
    line.push(b'\n');
    let exchange = || {
        let mut stream = os::connect_control(home.path())?;
        stream.write_all(&line)?;
        let mut reply = Vec::new();
        match io::BufReader::new(stream).read_until(b'\n', &mut reply)? {
            0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
            _ => Ok(reply),
        }
    };
    let reply = exchange().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => ControlErrorKind::NotRunning
            .because(
                "Deskhand is not running. Open the app, or run `deskhand up` in another terminal.",
            ),
        _ => ControlErrorKind::Failed.because(format!(
            "Deskhand did not answer: {error}. See `deskhand status`."
        )),
    })?;
    serde_json::from_slice(&reply).map_err(|error| mismatch(&error))?
}
