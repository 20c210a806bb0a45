//! JSON-RPC lines on standard input and output. rmcp's own reader drops a line that it cannot
//! parse, which would leave the client waiting for an answer.

use std::{io, mem, sync::Arc};

use rmcp::{
    ErrorData, RoleServer,
    model::{
        CallToolRequest, ClientJsonRpcMessage, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage,
    },
    transport::Transport,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::error::Category;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::Mutex,
};

use super::streams::{self, Input, Output};
use crate::{http::reply::malformed, hub::call::too_large, json, limits};

/// An oversized line is kept up to here, since its id may come last.
const KEPT_BYTES: usize = 4 * limits::BODY_BYTES;

pub struct Lines {
    input: BufReader<Input>,
    /// Kept here, since `receive` is dropped and called again whenever there is something to send.
    line: Vec<u8>,
    /// The line was refused already, and its rest is being discarded.
    skipping: bool,
    output: Arc<Mutex<Output>>,
}

impl Lines {
    pub fn standard() -> Self {
        let (input, output) = streams::standard();
        Self {
            input: BufReader::with_capacity(64 << 10, input),
            line: Vec::new(),
            skipping: false,
            output: Arc::new(Mutex::new(output)),
        }
    }
}

/// Nearly every message is one of these. rmcp's own type tries a dozen other kinds first, and
/// copies the arguments for each.
fn tool_call(line: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(Deserialize)]
    struct ToolCall {
        #[serde(rename = "jsonrpc")]
        _version: JsonRpcVersion2_0,
        id: RequestId,
        result: Option<IgnoredAny>,
        error: Option<IgnoredAny>,
        #[serde(flatten)]
        request: CallToolRequest,
    }
    let call: ToolCall = serde_json::from_slice(line).ok()?;
    let is_request = call.result.or(call.error).is_none();
    is_request.then(|| ClientJsonRpcMessage::request(call.request.into(), call.id))
}

/// Gives the message, or else the error to answer with, if an answer is due.
fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Option<Box<ServerJsonRpcMessage>>> {
    /// What is skipped may be nested to any depth.
    #[derive(Deserialize)]
    struct Outline {
        id: Option<RequestId>,
    }
    let line = line
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(line)
        .trim_ascii();
    let error = if line.is_empty() {
        return Err(None);
    } else if line.len() > limits::BODY_BYTES {
        ErrorData::invalid_request(too_large(limits::BODY_BYTES).to_string(), None)
    } else if let Some(call) = tool_call(line) {
        return Ok(call);
    } else {
        match serde_json::from_slice(line) {
            Ok(message) => return Ok(message),
            Err(error) if error.classify() == Category::Data => {
                ErrorData::invalid_request(malformed(&error).to_string(), None)
            }
            Err(error) => ErrorData::parse_error(malformed(&error).to_string(), None),
        }
    };
    let id = match serde_json::from_slice(line) {
        // A notification is never answered.
        Ok(Outline { id: None }) => return Err(None),
        Ok(Outline { id }) => id,
        Err(_) => None,
    };
    Err(Some(Box::new(ServerJsonRpcMessage::error(error, id))))
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move {
            let mut output = output.lock().await;
            let line = json::text(&message) + "\n";
            output.write_all(line.as_bytes()).await?;
            output.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let mut input = (&mut self.input).take((KEPT_BYTES - self.line.len()) as u64);
            input.read_until(b'\n', &mut self.line).await.ok()?;
            let line = mem::take(&mut self.line);
            let is_whole = line.ends_with(b"\n");
            if !is_whole && line.len() < KEPT_BYTES {
                return None;
            }
            if mem::replace(&mut self.skipping, !is_whole) {
                continue;
            }
            match parse(&line) {
                Ok(message) => return Some(message),
                Err(Some(answer)) => drop(tokio::spawn(self.send(*answer))),
                Err(None) => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.lock().await.flush().await
    }
}
