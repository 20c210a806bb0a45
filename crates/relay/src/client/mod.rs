//! The other end of the relay's interfaces: pairing, a desktop's link, and an agent's calls.

mod lines;
mod stdio;
mod streams;
mod transport;

use deskhand_protocol::{
    ActionError, ErrorCode, InviteInfo, InviteQuery, Object, PairRequest, Paired, PairingLink,
    RelayUrl,
};
use serde::Deserialize;

use crate::{
    DeviceChannel,
    dialect::ActionCall,
    hub::{
        call::{CallRequest, explain},
        flight::lost,
    },
    limits, routes, wire,
};
pub use stdio::{Way, mcp_stdio};
pub(crate) use transport::cause as innermost_cause;

/// Each message is a whole sentence for the user.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// No request was sent.
    #[error("Deskhand cannot reach the relay at {relay}: {cause}.")]
    Unreachable { relay: String, cause: String },
    /// A request may have arrived, but no usable answer did.
    #[error("The relay at {relay} gave no usable answer: {cause}.")]
    NoAnswer { relay: String, cause: String },
    /// The relay itself said no.
    #[error("{}", .0.message)]
    Refused(ActionError),
    #[error("The MCP connection on standard input and output failed: {0}.")]
    Stdio(String),
}

impl ClientError {
    /// As the error of a call that was never sent.
    fn before_call(self) -> ActionError {
        match self {
            Self::Refused(error) => error,
            other => {
                ErrorCode::NotConnected.because(format!("{other} Nothing ran. Try again shortly; if it lasts, ask the user to check the relay with `deskhand status`."))
            }
        }
    }
}

/// Says whom an invite is for, without using it up.
pub async fn inspect_invite(link: &PairingLink) -> Result<InviteInfo, ClientError> {
    let query = InviteQuery {
        invite: link.invite.clone(),
    };
    transport::post(&link.relay, routes::INVITE, None, &query).await
}

pub async fn pair(relay: &RelayUrl, request: &PairRequest) -> Result<Paired, ClientError> {
    transport::post(relay, routes::PAIR, None, request).await
}

/// Opens a desktop's link. An unknown credential is no error here: its `Hello` is answered by `Goodbye`.
pub async fn dial_device(relay: &RelayUrl, credential: &str) -> Result<DeviceChannel, ClientError> {
    transport::dial(relay, routes::DEVICE_LINK, credential, wire::SMALL_CHUNKS).await
}

/// Makes one call as the agent that `token` belongs to.
pub async fn call(
    relay: &RelayUrl,
    token: &str,
    action: &str,
    arguments: Object,
) -> Result<Object, ActionError> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Answer {
        Failure { error: ActionError },
        Success { result: Object },
    }
    let request = CallRequest::new(action.to_owned(), arguments, None);
    let id = request.id.clone();
    request.measure().map_err(|error| explain(error, &id))?;
    let call = ActionCall {
        id: Some(request.id.0),
        action: request.action,
        arguments: Some(request.arguments),
        ..ActionCall::default()
    };
    let error = match transport::post(relay, routes::CALL, Some(token), &call).await {
        Ok(Answer::Success { result }) => return Ok(result),
        Ok(Answer::Failure { error }) => error,
        Err(ClientError::NoAnswer { cause, .. }) => {
            lost(&format!("The connection to the relay failed ({cause})"))
        }
        Err(error) => error.before_call(),
    };
    Err(explain(error, &id))
}

/// The most that a client reads of one HTTP answer.
const ANSWER_BYTES: usize = limits::AGENT_RESPONSE_BYTES;
