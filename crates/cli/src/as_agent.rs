//! The commands that act as an agent, with its token and no more than its grants.

use std::{env, io};

use anyhow::{Context, Result};
use deskhand_device::{
    Home,
    control::{self, LinkView, Reply, Request},
};
use deskhand_protocol::{ErrorCode, RelayUrl};
use deskhand_relay::client::{self, Way};

use crate::{args::AsAgent, out};

fn token() -> Result<String> {
    let token = env::var("DESKHAND_TOKEN")
        .ok()
        .map(|token| token.trim().to_owned());
    token.filter(|token| !token.is_empty()).context(
        "DESKHAND_TOKEN is not set. It holds an agent's token, which `deskhand setup` or `deskhand agent add` prints.",
    )
}

/// Asked of the running Deskhand itself, so a token never goes to another program that took its port.
fn embedded_relay(home: &Home) -> Option<RelayUrl> {
    let Ok(Reply::View { view }) = control::send(home, &Request::View) else {
        return None;
    };
    let relay = view
        .relays
        .iter()
        .find(|relay| relay.embedded && relay.link == LinkView::Online)?;
    relay.url.parse().ok()
}

fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio.spawn(crate::memory::keep_giving_back());
    let done = tokio.block_on(work);
    // A read of standard input cannot be cancelled, and is not waited for.
    tokio.shutdown_background();
    Ok(done)
}

pub fn mcp(home: Home, agent: AsAgent) -> Result<()> {
    let local = move |token| Box::pin(control::open_session(home.clone(), token)) as _;
    let way = agent.url.map_or(Way::Local(Box::new(local)), Way::Url);
    Ok(block_on(client::mcp_stdio(way, token()?))??)
}

pub fn call(home: &Home, agent: AsAgent, action: &str, arguments: &str) -> Result<()> {
    let token = token()?;
    let arguments = match arguments {
        "-" => serde_json::from_reader(io::stdin().lock()),
        given => serde_json::from_str(given),
    };
    let arguments = arguments.map_err(|error| {
        ErrorCode::InvalidRequest.because(format!(
            r#"The arguments are not a JSON object ({error}). Write them as '{{"path": "a.txt"}}'."#
        ))
    })?;
    let url = agent.url.or_else(|| embedded_relay(home)).ok_or_else(|| {
        ErrorCode::NotConnected.because(
            "Deskhand is not running. Open the app, or run `deskhand up` in another terminal.",
        )
    })?;
    let result = block_on(client::call(&url, &token, action, arguments))??;
    Ok(out::json_indented(&result)?)
}
