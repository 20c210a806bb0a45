//! Deadlines, lost links and queues.

use deskhand_protocol::{
    CallId, ErrorCode,
    frames::{Call, ConsoleRequest, KillCause, RelayFrame},
};
use deskhand_relay::limits;
use serde_json::json;

use crate::stage::{Stage, object};

const LONG: u64 = 50_000;

fn kill_of(call: &Call, cause: KillCause) -> RelayFrame {
    RelayFrame::Kill {
        agent: call.agent.clone(),
        call_id: call.call_id.clone(),
        cause,
    }
}

#[tokio::test]
async fn past_the_deadline_a_call_is_never_reported_done() {
    let (stage, mut desktop) = Stage::start(1).await;
    let partial = ErrorCode::Cancelled
        .because("stopped")
        .with("stdout", "so far");
    for (late, stdout) in [
        (Some(Ok(json!({"exitCode": 0}))), None),
        (Some(Err(partial)), Some(json!("so far"))),
        (None, None),
    ] {
        let running = stage.agents[0].run("c", 50);
        let call = desktop.next_call().await;
        assert_eq!(desktop.next().await, kill_of(&call, KillCause::Timeout));
        if let Some(late) = late {
            desktop.answer(&call, late).await;
        }
        let error = running.await.unwrap().unwrap_err();
        assert_eq!(
            (error.code, error.details.get("stdout")),
            (ErrorCode::Timeout, stdout.as_ref())
        );
        assert_eq!(
            (&error.details["callId"], &error.details["retry"]),
            (&json!("c"), &json!("after_checking_state"))
        );
    }
}

#[tokio::test]
async fn a_new_link_hears_the_kills_and_calls_that_the_old_one_may_have_lost() {
    let (stage, mut old) = Stage::start(1).await;
    let agent = &stage.agents[0];
    let (kept, first_sent) = (agent.run("kept", LONG), old.next_call().await);
    let (abandoned, killed) = (agent.run("abandoned", LONG), old.next_call().await);
    abandoned.abort();
    agent.has_running(1).await;

    let mut new = stage.connect().await;
    assert_eq!(new.next().await, kill_of(&killed, KillCause::Cancelled));
    let resent = new.next_call().await;
    assert!(resent.timeout_ms < first_sent.timeout_ms);
    assert_eq!(
        resent,
        Call {
            timeout_ms: resent.timeout_ms,
            ..first_sent
        }
    );
    new.answer(&resent, Ok(json!({"exitCode": 0}))).await;
    assert_eq!(kept.await.unwrap(), Ok(object(json!({"exitCode": 0}))));
}

#[tokio::test]
async fn a_call_whose_link_is_lost_is_never_said_not_to_have_run() {
    for (ending, expected) in [
        ("deadline", ErrorCode::Timeout),
        ("drain", ErrorCode::Interrupted),
        ("removal", ErrorCode::Interrupted),
    ] {
        let (stage, mut desktop) = Stage::start(1).await;
        let running = stage.agents[0].run("c", if ending == "deadline" { 300 } else { LONG });
        desktop.next_call().await;
        match ending {
            "drain" => stage.shutdown.cancel(),
            "removal" => {
                let operator = deskhand_relay::operator::Operator::open(stage.data.path()).unwrap();
                let device = operator.devices().unwrap().remove(0).id;
                desktop
                    .request(ConsoleRequest::RemoveDevice { device })
                    .await
                    .unwrap();
            }
            _ => {}
        }
        drop(desktop);
        let error = running.await.unwrap().unwrap_err();
        assert_eq!(error.code, expected);
        assert!(error.message.contains("bridge.outcome"), "{error}");
        stage.shutdown.cancel();
        stage.served.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn giving_up_on_one_attempt_does_not_kill_its_retry() {
    let (stage, mut desktop) = Stage::start(1).await;
    let agent = &stage.agents[0];
    let (first, _) = (agent.run("c", LONG), desktop.next_call().await);
    let (retry, call) = (agent.run("c", LONG), desktop.next_call().await);
    first.abort();
    agent.has_running(1).await;
    desktop.advertise(stage.access()).await;
    retry.abort();
    assert_eq!(desktop.next().await, kill_of(&call, KillCause::Cancelled));
}

#[tokio::test]
async fn a_call_on_its_way_is_not_said_to_have_never_started() {
    let (stage, mut desktop) = Stage::start(1).await;
    let agent = &stage.agents[0];
    let (_running, _) = (agent.run("c", LONG), desktop.next_call().await);
    for (id, state) in [("c", "running"), ("other", "never_started")] {
        let asked = agent.call("bridge.outcome", json!({"callId": id}));
        let question = desktop.next_call().await;
        assert_eq!(question.arguments, object(json!({"callId": id})));
        desktop
            .answer(
                &question,
                Ok(json!({"callId": id, "state": "never_started"})),
            )
            .await;
        assert_eq!(asked.await.unwrap().unwrap()["state"], state);
    }
}

#[tokio::test]
async fn a_refusal_is_told_to_the_desktop_without_values() {
    let (stage, mut desktop) = Stage::start(1).await;
    let agent = &stage.agents[0];
    desktop.advertise(Default::default()).await;
    let refused = agent.call(
        "shell.run",
        json!({"argv": "secret, and of the wrong type", "callId": "c"}),
    );
    assert_eq!(
        refused.await.unwrap().unwrap_err().code,
        ErrorCode::NotGranted
    );
    let expected = RelayFrame::Refused {
        agent: agent.id.clone(),
        call_id: CallId("c".into()),
        action: "arinova.local.shell.run".into(),
        code: ErrorCode::NotGranted,
    };
    assert_eq!(desktop.next().await, expected);
}

#[tokio::test]
async fn busy_agents_cannot_starve_another() {
    use futures_util::SinkExt;
    use tokio_tungstenite::tungstenite::Message;

    let greedy = limits::BUSY_DEVICE / limits::CALLS_PER_AGENT;
    let (stage, mut desktop) = Stage::start(greedy + 1).await;
    let mut sockets = Vec::new();
    for agent in &stage.agents[..greedy] {
        let address = agent.url.join("/ws/agent").replacen("http", "ws", 1);
        let (mut socket, _) = tokio_tungstenite::connect_async(address).await.unwrap();
        let mut frame = json!({"type": "agent_auth", "botToken": agent.token});
        for _ in 0..=limits::CALLS_PER_AGENT {
            socket.send(Message::text(frame.to_string())).await.unwrap();
            frame = json!({"type": "action_call", "action": "shell.run", "arguments": {"argv": ["true"]}});
        }
        for _ in 0..limits::CALLS_PER_AGENT {
            desktop.next_call().await;
        }
        assert_eq!(
            agent.run("more", LONG).await.unwrap().unwrap_err().code,
            ErrorCode::RateLimited
        );
        sockets.push(socket);
    }
    let modest = &stage.agents[greedy];
    let mut share = Vec::new();
    for number in 0..limits::FAIR_SHARE {
        share.push((
            modest.run(&number.to_string(), LONG),
            desktop.next_call().await,
        ));
    }
    assert_eq!(
        modest.run("more", LONG).await.unwrap().unwrap_err().code,
        ErrorCode::RoutingUnavailable
    );
    for (running, call) in share {
        desktop.answer(&call, Ok(json!({}))).await;
        running.await.unwrap().unwrap();
    }
}
