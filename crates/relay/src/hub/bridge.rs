//! `bridge.status` and `bridge.outcome`: what the relay knows, joined with what each desktop says.

use std::{future::pending, time::Duration};

use deskhand_protocol::{
    Access, ActionError, AgentId, CallId, Capability, DeviceId, ErrorCode, Object,
    bridge::{self, CallState, OutcomeQuery},
    frames::Call,
    parse_arguments,
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Hub, agent::Agent, flight::Flight, owner::no_device};
use crate::secret;

pub const QUESTION_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoArguments {}

/// A device as it stood when it was asked.
struct Asked {
    id: DeviceId,
    name: String,
    platform: String,
    holds_grants: bool,
    /// None while it is offline.
    access: Option<Access>,
    answer: Result<Object, ActionError>,
}

impl Hub {
    /// Puts a question to the named device, or to all of the owner's.
    async fn ask(
        &self,
        agent: &Agent,
        named: Option<&str>,
        question: &str,
        arguments: &Object,
    ) -> Result<Vec<Asked>, ActionError> {
        let devices: Vec<_> = {
            let state = agent.owner.state.lock();
            let only = named.map(|_| state.choose(&agent.id, named)).transpose()?;
            let wanted = state.devices.iter();
            wanted
                .filter(|(id, _)| only.as_ref().is_none_or(|only| only == *id))
                .map(|(id, device)| Asked {
                    id: id.clone(),
                    name: device.name.clone(),
                    platform: device.platform.clone(),
                    holds_grants: device.grantees.contains(&agent.id),
                    access: device.link.as_ref().map(|link| link.access.clone()),
                    answer: Ok(Object::new()),
                })
                .collect()
        };
        let asking = devices.into_iter().map(|mut asked| async move {
            let call = Call {
                ticket: 0,
                agent: agent.id.clone(),
                call_id: CallId(secret::call_id()),
                action: question.to_owned(),
                arguments: arguments.clone(),
                timeout_ms: QUESTION_DEADLINE.as_millis() as u64,
                dry_run: false,
                reason: None,
            };
            asked.answer = match Flight::launch(&agent.owner, &asked.id, call) {
                Ok(flight) => flight.outcome(self, pending()).await.outcome.map(|it| it.fields),
                Err(error) => Err(error),
            }
            .map_err(|error| match error.code {
                ErrorCode::Timeout | ErrorCode::Interrupted => ErrorCode::NotConnected.because(format!(
                    "The computer `{}` does not answer. Ask the user to wake it and open Deskhand.",
                    asked.name
                )),
                _ => error,
            });
            asked
        });
        Ok(join_all(asking).await)
    }

    pub(super) async fn status(
        &self,
        agent: &Agent,
        named: Option<&str>,
        arguments: &Object,
    ) -> Result<Object, ActionError> {
        parse_arguments::<NoArguments>(arguments)?;
        let asked = self.ask(agent, named, bridge::STATUS, arguments).await?;
        let mut status = Object::new();
        status.insert(
            "agent".into(),
            json!({ "id": agent.id, "name": agent.name }),
        );
        if asked.is_empty() {
            status.insert("next".into(), no_device().message.into());
        }
        let devices = asked.into_iter().map(|asked| describe(&agent.id, asked));
        status.insert("devices".into(), devices.collect());
        Ok(status)
    }

    pub(super) async fn outcome(
        &self,
        agent: &Agent,
        named: Option<&str>,
        arguments: &Object,
    ) -> Result<Object, ActionError> {
        let query: OutcomeQuery = parse_arguments(arguments)?;
        let carried = || {
            let state = agent.owner.state.lock();
            let mut flights = state.devices.values().map(|device| &device.flights);
            flights.any(|f| {
                query
                    .call_id
                    .as_ref()
                    .is_some_and(|id| f.carries(&agent.id, id))
            })
        };
        let was_carried = carried();
        let asked = self.ask(agent, named, bridge::OUTCOME, arguments).await?;
        // A device that cannot answer may be the one that ran the call.
        let mut doubt = None;
        let mut answers = Vec::new();
        let nobody_answered = asked.iter().all(|asked| asked.answer.is_err());
        for asked in asked {
            match asked.answer {
                Ok(answer) => answers.push((asked.name, answer)),
                Err(error) if asked.holds_grants || nobody_answered => doubt = Some(error),
                Err(_) => {}
            }
        }
        if answers.is_empty() {
            return Err(doubt.unwrap_or_else(no_device));
        }
        if query.call_id.is_none() {
            return Ok(recent(answers, doubt));
        }
        let never_started = json!(CallState::NeverStarted);
        let knows = |(_, answer): &(_, Object)| answer.get("state") != Some(&never_started);
        if let Some(found) = answers.iter().position(knows) {
            return Ok(answers.swap_remove(found).1);
        }
        let (_, mut answer) = answers.swap_remove(0);
        // The question can overtake a large call that is still on its way.
        if was_carried || carried() {
            answer.insert("state".into(), json!(CallState::Running));
            return Ok(answer);
        }
        doubt.map_or(Ok(answer), Err)
    }
}

/// Every device's recent calls, newest first.
fn recent(answers: Vec<(String, Object)>, doubt: Option<ActionError>) -> Object {
    let several = answers.len() > 1;
    let mut calls = Vec::new();
    for (device, mut answer) in answers {
        let Some(Value::Array(own)) = answer.remove("calls") else {
            continue;
        };
        calls.extend(own.into_iter().map(|mut call| {
            if let (true, Value::Object(call)) = (several, &mut call) {
                call.insert("device".into(), device.clone().into());
            }
            call
        }));
    }
    if several {
        calls.sort_by(|a, b| b["startedAt"].as_str().cmp(&a["startedAt"].as_str()));
    }
    let mut recent = Object::from_iter([("calls".to_owned(), calls.into())]);
    if let Some(doubt) = doubt {
        recent.insert("incomplete".into(), doubt.message.into());
    }
    recent
}

fn describe(agent: &AgentId, asked: Asked) -> Value {
    let is_silent = matches!(&asked.answer, Err(error) if error.code == ErrorCode::NotConnected);
    let access = asked.access.filter(|_| !is_silent);
    let mut device = Object::new();
    device.insert("id".into(), asked.id.0.into());
    device.insert("name".into(), asked.name.into());
    device.insert("platform".into(), asked.platform.into());
    device.insert("online".into(), access.is_some().into());
    match asked.answer {
        Ok(own) => device.extend(own),
        Err(error) => device.extend([("next".to_owned(), error.message.into())]),
    }
    if let Some(access) = access {
        let gates = Capability::ALL.map(|capability| {
            let mut gates = json!({
                "optedIn": access.opted_in.contains(capability),
                "advertised": access.advertised.contains(capability),
                "granted": access.granted(agent).contains(capability),
            });
            if let Err(refusal) = access.check(agent, capability.into()) {
                gates["next"] = refusal.message.into();
            }
            (capability.name().to_owned(), gates)
        });
        device.insert("available".into(), json!(access.available(agent)));
        device.insert("capabilities".into(), Object::from_iter(gates).into());
    }
    device.into()
}
