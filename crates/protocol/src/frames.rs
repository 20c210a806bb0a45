//! The device protocol: what a desktop and a relay send each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Access, ActionError, ActivityId, AgentId, CallId, DeviceId, ErrorCode, Object, Output,
};

pub const PROTOCOL_VERSION: u32 = 1;
/// How often a desktop pings.
pub const HEARTBEAT: Duration = Duration::from_secs(8);
/// Either side gives a link up after this long without a frame.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum DeviceFrame {
    /// The first frame. The device is online from here on.
    Hello {
        protocol: u32,
        version: String,
        name: String,
        platform: String,
        access: Access,
    },
    /// Replaces the mirrored gates. Answered by `Advertised` once in force.
    Advertise {
        serial: u64,
        access: Access,
    },
    Ping,
    /// The one answer to the `Call` with this ticket.
    Result {
        ticket: u64,
        activity_id: Option<ActivityId>,
        outcome: Result<Output, ActionError>,
    },
    /// The desktop acting as its owner's console. Answered by `Reply`.
    Request {
        id: u64,
        request: ConsoleRequest,
    },
    /// A frame of a later protocol revision; ignored.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum RelayFrame {
    /// The answer to `Hello`.
    Welcome {
        protocol: u32,
        device: DeviceId,
        owner: String,
        roster: Roster,
    },
    /// Sent whenever the roster changes: before the `Reply` of the request that changed it, and
    /// before any call made with a credential it reports.
    Roster {
        roster: Roster,
    },
    Advertised {
        serial: u64,
    },
    Pong,
    /// Unanswered calls are sent again after a reconnect, until their deadline. The call id keeps
    /// them from running twice.
    Call(Call),
    Kill {
        agent: AgentId,
        call_id: CallId,
        cause: KillCause,
    },
    /// The relay refused a call at a gate. It is told without values, for the activity record.
    Refused {
        agent: AgentId,
        call_id: CallId,
        action: String,
        code: ErrorCode,
    },
    Reply {
        id: u64,
        reply: Result<ConsoleReply, String>,
    },
    /// The last frame. The desktop stops retrying and tells its user why.
    Goodbye {
        reason: Farewell,
    },
    /// A frame of a later protocol revision; ignored.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// Pairs this frame with its `Result`.
    pub ticket: u64,
    pub agent: AgentId,
    pub call_id: CallId,
    /// A full action name, `bridge.status` or `bridge.outcome`.
    pub action: String,
    /// Without `device` and `callId`.
    pub arguments: Object,
    /// Time left until the deadline. The device never allows more than the registry does.
    pub timeout_ms: u64,
    /// Check, but do not run.
    #[serde(default)]
    pub dry_run: bool,
    /// The agent's own words, shown in an approval.
    #[serde(default)]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KillCause {
    Timeout,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Farewell {
    /// The device or its owner was removed, or the credential is unknown.
    Removed,
    UpdateDesktop,
    UpdateRelay,
}

/// The owner's agents and devices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub agents: Vec<RosterAgent>,
    pub devices: Vec<RosterDevice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RosterAgent {
    pub id: AgentId,
    pub name: String,
    /// How often this agent's credentials were issued from anywhere but the receiving device.
    /// When it changes, the device suspends the agent's grants until its user confirms them.
    pub issued_elsewhere: u64,
    /// The names that OAuth clients connected as this agent gave for themselves.
    #[serde(default)]
    pub clients: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RosterDevice {
    pub id: DeviceId,
    pub name: String,
    pub platform: String,
    pub online: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ConsoleRequest {
    /// Answered by `Token`.
    AddAgent {
        name: String,
    },
    RemoveAgent {
        agent: AgentId,
    },
    /// Ends every credential the agent has. Answered by `Token`.
    RotateToken {
        agent: AgentId,
    },
    /// A short-lived code for the OAuth authorize page. Answered by `Code`.
    ConnectCode {
        agent: AgentId,
    },
    /// A pairing link for another of the owner's devices. Answered by `Invite`.
    InviteDevice,
    /// Any of the owner's devices, this one included.
    RemoveDevice {
        device: DeviceId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum ConsoleReply {
    Done,
    Token {
        agent: AgentId,
        token: String,
    },
    Code {
        code: String,
        expires_in_seconds: u64,
    },
    Invite {
        link: String,
    },
}
