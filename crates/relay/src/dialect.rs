//! The agent API's JSON, which is the same on HTTP and on `/ws/agent`.

use deskhand_protocol::{ActionError, CallId, ErrorCode, Object, Output};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{
    hub::{
        Hub,
        agent::Caller,
        call::{CallRequest, Context, explain},
    },
    json, limits, wire,
};

pub const ACTION_VERSION: &str = "1.0.0";

/// Clients send explicit nulls for what is unset. Context that the relay has no use for is skipped.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActionCall {
    pub id: Option<String>,
    pub action: String,
    pub arguments: Option<Object>,
    pub dry_run: Option<bool>,
    pub conversation_id: Option<String>,
    pub reason: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "action_result", rename_all = "camelCase")]
pub struct ActionResult {
    id: String,
    action: String,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Output>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ActionError>,
    action_version: &'static str,
    dry_run: bool,
}

impl ActionResult {
    pub fn new(
        id: &str,
        action: &str,
        dry_run: bool,
        outcome: Result<Output, ActionError>,
    ) -> Self {
        // Both are echoed, so neither may be what makes the answer too large.
        let clip = |text: &str| text.chars().take(4 * limits::CALL_ID_BYTES).collect();
        let (status, result, error) = match outcome {
            Ok(result) => ("success", Some(result), None),
            Err(error) if error.code == ErrorCode::Cancelled => ("cancelled", None, Some(error)),
            Err(error) => ("error", None, Some(error)),
        };
        Self {
            id: clip(id),
            action: clip(action),
            status,
            result,
            error,
            action_version: ACTION_VERSION,
            dry_run,
        }
    }

    pub fn to_json(&self) -> String {
        json::text(self)
    }

    /// Past `limit`, an error loses its partial output and a result becomes an error.
    fn fitted(self, limit: usize, call_id: &CallId) -> String {
        let json = self.to_json();
        if json.len() <= limit {
            return json;
        }
        let error = match self.error {
            Some(error) => {
                let message: String = error.message.chars().take(2000).collect();
                error.code.because(message).with("truncated", true)
            }
            None => wire::too_large(limit),
        };
        Self::new(
            &self.id,
            &self.action,
            self.dry_run,
            Err(explain(error, call_id)),
        )
        .to_json()
    }
}

impl ActionCall {
    /// Makes the call, and returns its `action_result` in at most `limit` bytes.
    pub async fn answer(self, hub: &Hub, caller: &Caller, limit: usize) -> String {
        let arguments = self.arguments.unwrap_or_default();
        let mut request = CallRequest::new(self.action.clone(), arguments, self.id.clone());
        let dry_run = self.dry_run.unwrap_or(false);
        request.context = Context {
            dry_run,
            reason: self.reason,
            conversation: self.conversation_id,
            handle: None,
        };
        let call_id = request.id.clone();
        let outcome = hub.call(caller, request, CancellationToken::new()).await;
        let id = self.id.as_ref().unwrap_or(&call_id.0);
        ActionResult::new(id, &self.action, dry_run, outcome).fitted(limit, &call_id)
    }
}
