//! The device protocol's frames on the wire.

use deskhand_protocol::{
    Access, ErrorCode,
    frames::{DeviceFrame, PROTOCOL_VERSION, RelayFrame},
};
use serde::Deserialize;

use super::{Frame, Order, too_large};
use crate::limits;

impl Frame for RelayFrame {
    fn order(&self) -> Order {
        match self {
            Self::Call(call) => Order::Yields(Some(format!("{}/{}", call.agent, call.call_id))),
            Self::Kill { agent, call_id, .. } => Order::Withdraws(format!("{agent}/{call_id}")),
            _ => Order::Kept,
        }
    }
}

impl Frame for DeviceFrame {
    fn order(&self) -> Order {
        match self {
            Self::Result { .. } => Order::Yields(None),
            _ => Order::Kept,
        }
    }

    /// A newer desktop's greeting and results are still answered, in whatever shape they come.
    fn decode(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Outline {
            Hello { protocol: u32 },
            Result { ticket: u64 },
        }
        serde_json::from_str(text).or_else(|error| match serde_json::from_str(text) {
            Ok(Outline::Hello { protocol }) if protocol != PROTOCOL_VERSION => Ok(Self::Hello {
                protocol,
                version: String::new(),
                name: String::new(),
                platform: String::new(),
                access: Access::default(),
            }),
            Ok(Outline::Result { ticket }) => Ok(Self::Result {
                ticket,
                activity_id: None,
                outcome: Err(ErrorCode::Failed.because(
                    "The relay cannot read the desktop's answer, and may need an update. Use bridge.outcome to see what happened.",
                )),
            }),
            _ => Err(error),
        })
    }

    fn when_too_large(self) -> Option<Self> {
        let Self::Result {
            ticket,
            activity_id,
            ..
        } = self
        else {
            return None;
        };
        Some(Self::Result {
            ticket,
            activity_id,
            outcome: Err(too_large(limits::FRAME_BYTES)),
        })
    }
}
