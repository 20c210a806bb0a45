//! Bare clients that keep their connection. Deskhand and the peers are called through the same ones.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use deskhand_tests::{Agent, PATIENCE, Value, full_name, json, tool_name};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

const MCP_REVISION: &str = "2025-06-18";

/// A process that ends with this value.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        // Both fail only when it is already gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

enum Transport {
    Stdio {
        input: UnixStream,
        output: BufReader<UnixStream>,
    },
    Http {
        client: ureq::Agent,
        url: String,
        authorization: String,
    },
    Socket(Box<WebSocket<TcpStream>>),
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Mcp,
    PeerMcp,
    Arinova,
    CuaCommand,
}

pub struct Link {
    transport: Transport,
    dialect: Dialect,
    last_id: u64,
    /// Of the messages sent and received so far.
    pub bytes: usize,
    pub server: Option<Owned>,
}

impl Link {
    fn new(transport: Transport, dialect: Dialect) -> Self {
        Self {
            transport,
            dialect,
            last_id: 0,
            bytes: 0,
            server: None,
        }
    }

    pub fn mcp_stdio(server: &mut Command) -> Result<Self> {
        Self::stdio(server, Dialect::Mcp)
    }

    pub fn peer_stdio(server: &mut Command) -> Result<Self> {
        Self::stdio(server, Dialect::PeerMcp)
    }

    /// On socket pairs, which is what clients that run on Node give their servers.
    fn stdio(server: &mut Command, dialect: Dialect) -> Result<Self> {
        let ((input, stdin), (output, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
        server.stdin(OwnedFd::from(stdin));
        server.stdout(OwnedFd::from(stdout));
        let child = Owned(server.stderr(Stdio::null()).spawn()?);
        // Otherwise the command keeps the far ends open, and a crash looks like silence.
        server.stdin(Stdio::null()).stdout(Stdio::null());
        let mut link = Self::on_sockets(input, output, dialect)?;
        link.server = Some(child);
        link.initialize()
    }

    /// To a server that takes calls with no greeting.
    pub fn bare(socket: UnixStream) -> Result<Self> {
        Self::on_sockets(socket.try_clone()?, socket, Dialect::PeerMcp)
    }

    fn on_sockets(input: UnixStream, output: UnixStream, dialect: Dialect) -> Result<Self> {
        output.set_read_timeout(Some(PATIENCE))?;
        let output = BufReader::with_capacity(256 << 10, output);
        Ok(Self::new(Transport::Stdio { input, output }, dialect))
    }

    pub fn mcp_http(agent: &Agent) -> Result<Self> {
        Self::http(format!("{}/mcp", agent.url), &agent.token, Dialect::Mcp).initialize()
    }

    pub fn api_http(agent: &Agent) -> Self {
        let url = format!("{}/api/v1/actions/call", agent.url);
        Self::http(url, &agent.token, Dialect::Arinova)
    }

    pub fn cua_command(port: u16) -> Self {
        let url = format!("http://127.0.0.1:{port}/cmd");
        Self::http(url, "none", Dialect::CuaCommand)
    }

    fn http(url: String, token: &str, dialect: Dialect) -> Self {
        let config = ureq::Agent::config_builder().proxy(None);
        let config = config.timeout_recv_response(Some(PATIENCE));
        let transport = Transport::Http {
            client: config.http_status_as_error(false).build().into(),
            url,
            authorization: format!("Bearer {token}"),
        };
        Self::new(transport, dialect)
    }

    pub fn api_socket(agent: &Agent) -> Result<Self> {
        let address = agent.url.trim_start_matches("http://");
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let (socket, _) = tungstenite::client(format!("ws://{address}/ws/agent"), stream)?;
        let mut link = Self::new(Transport::Socket(socket.into()), Dialect::Arinova);
        let answer = link.exchange(&json!({"type": "agent_auth", "botToken": agent.token}))?;
        ensure!(answer["type"] == "auth_ok", "{answer}");
        Ok(link)
    }

    pub fn is_stdio(&self) -> bool {
        matches!(self.transport, Transport::Stdio { .. })
    }

    pub fn is_socket(&self) -> bool {
        matches!(self.transport, Transport::Socket(_))
    }

    fn initialize(mut self) -> Result<Self> {
        let client = json!({"name": "bench", "version": "1"});
        let hello =
            json!({"protocolVersion": MCP_REVISION, "capabilities": {}, "clientInfo": client});
        self.request("initialize", hello)?;
        if matches!(self.transport, Transport::Stdio { .. }) {
            self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        }
        Ok(self)
    }

    /// An MCP request and its result.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let mut request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method});
        request["params"] = params;
        let mut response = self.exchange(&request)?;
        while response["id"] != self.last_id {
            response = self.receive()?;
        }
        ensure!(response["error"].is_null(), "{method}: {response}");
        Ok(response["result"].take())
    }

    /// All that a client does for one call: it writes JSON, waits, and parses JSON.
    pub fn call_raw(&mut self, action: &str, arguments: Value) -> Result<Value> {
        let (mut call, slot) = match self.dialect {
            Dialect::Mcp => (json!({"name": tool_name(action)}), "arguments"),
            Dialect::PeerMcp => (json!({"name": action}), "arguments"),
            Dialect::Arinova => (action_call(action), "arguments"),
            Dialect::CuaCommand => (json!({"command": action}), "params"),
        };
        call[slot] = arguments;
        match self.dialect {
            Dialect::Mcp | Dialect::PeerMcp => self.request("tools/call", call),
            Dialect::Arinova | Dialect::CuaCommand => self.exchange(&call),
        }
    }

    /// The fields of a successful result, whichever dialect it came in.
    pub fn fields(&self, mut raw: Value) -> Result<Value> {
        match self.dialect {
            Dialect::Arinova if raw["status"] == "success" => Ok(raw["result"].take()),
            Dialect::CuaCommand if raw["success"] == true => Ok(raw),
            Dialect::Mcp if raw["isError"] != true => our_fields(&raw),
            Dialect::PeerMcp if raw["isError"] != true => Ok(peer_fields(raw)),
            _ => bail!("the call failed: {:.600}", raw.to_string()),
        }
    }

    pub fn call(&mut self, action: &str, arguments: Value) -> Result<Value> {
        let raw = self.call_raw(action, arguments)?;
        self.fields(raw).with_context(|| action.to_owned())
    }

    fn exchange(&mut self, message: &Value) -> Result<Value> {
        let Transport::Http {
            client,
            url,
            authorization,
        } = &self.transport
        else {
            self.send(message)?;
            return self.receive();
        };
        let body = serde_json::to_vec(message)?;
        let mut response = (client.post(url))
            .header("authorization", authorization)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", MCP_REVISION)
            .send(&body)?;
        let answer = response.body_mut().with_config().read_to_vec()?;
        self.bytes += body.len() + answer.len();
        let json = answer.strip_prefix(b"data: ").unwrap_or(&answer);
        Ok(serde_json::from_slice(json)?)
    }

    pub fn send(&mut self, message: &Value) -> Result<()> {
        let text = serde_json::to_string(message)? + "\n";
        self.bytes += text.len();
        match &mut self.transport {
            Transport::Stdio { input, .. } => Ok(input.write_all(text.as_bytes())?),
            Transport::Socket(socket) => Ok(socket.send(Message::text(text))?),
            Transport::Http { .. } => bail!("HTTP has only whole exchanges"),
        }
    }

    pub fn receive(&mut self) -> Result<Value> {
        let message = match &mut self.transport {
            Transport::Stdio { output, .. } => {
                let mut line = Vec::new();
                // A peer may let a program that it runs print among its messages.
                while !line.starts_with(b"{") {
                    line.clear();
                    ensure!(output.read_until(b'\n', &mut line)? > 0, "the server ended");
                }
                line.into()
            }
            Transport::Socket(socket) => socket.read()?.into_data(),
            Transport::Http { .. } => bail!("the answer is to another request"),
        };
        self.bytes += message.len();
        Ok(serde_json::from_slice(&message)?)
    }
}

/// A call of the Arinova API, without its arguments.
pub fn action_call(action: &str) -> Value {
    let id = format!("call_{:032x}", rand::random::<u128>());
    json!({"type": "action_call", "id": id, "action": full_name(action)})
}

fn blocks(result: &Value) -> impl Iterator<Item = &Value> {
    result["content"].as_array().into_iter().flatten()
}

/// Deskhand gives JSON first, then each long text under its `[name]`, then any picture.
fn our_fields(result: &Value) -> Result<Value> {
    let mut blocks = blocks(result);
    let summary = blocks.next().and_then(|block| block["text"].as_str());
    let mut fields: Value = serde_json::from_str(summary.context("an empty result")?)?;
    for block in blocks {
        let text = block["text"].as_str();
        match text.and_then(|text| text.strip_prefix('[')?.split_once("]\n")) {
            Some((name, text)) => fields[name] = text.into(),
            None => fields["image"] = block["data"].clone(),
        }
    }
    Ok(fields)
}

/// The structured result, with all the text blocks as `said` and any picture as `image`.
fn peer_fields(mut result: Value) -> Value {
    let mut fields = result["structuredContent"].take();
    let said = blocks(&result).filter_map(|block| block["text"].as_str());
    fields["said"] = said.collect::<String>().into();
    if let Some(image) = blocks(&result).find_map(|block| block.get("data")) {
        fields["image"] = image.clone();
    }
    fields
}

/// Reads results without ceremony: what is missing is empty, and so fails its check.
pub trait Fields {
    fn text(&self, name: &str) -> &str;
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}
