//! A relay on loopback, and the desktop's side of its link.

use std::time::Duration;

use deskhand_protocol::{
    Access, ActionError, ActivityId, AgentId, Capabilities, Object, PairRequest, RelayUrl,
    frames::{Call, ConsoleReply, ConsoleRequest, DeviceFrame, PROTOCOL_VERSION, RelayFrame},
};
use deskhand_relay::{DeviceChannel, Mode, Relay, client, limits, operator::Operator};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Stage {
    pub url: RelayUrl,
    pub data: TempDir,
    pub credential: String,
    pub shutdown: CancellationToken,
    pub served: JoinHandle<std::io::Result<()>>,
    pub agents: Vec<Agent>,
}

#[derive(Clone)]
pub struct Agent {
    pub id: AgentId,
    pub token: String,
    pub url: RelayUrl,
}

pub struct Desktop(pub DeviceChannel);

pub fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

pub fn hello(protocol: u32, access: Access) -> DeviceFrame {
    DeviceFrame::Hello {
        protocol,
        version: "0".into(),
        name: "desk".into(),
        platform: "test".into(),
        access,
    }
}

impl Stage {
    /// One paired and connected desktop, with this many agents that are granted everything.
    pub async fn start(agents: usize) -> (Self, Desktop) {
        let data = TempDir::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url: RelayUrl = format!("http://{}", listener.local_addr().unwrap())
            .parse()
            .unwrap();
        let relay = Relay::open(data.path(), Mode::Standalone).unwrap();
        relay.set_public_url(Some(url.clone()));
        let shutdown = CancellationToken::new();
        let stop = shutdown.clone();
        let served = tokio::spawn(async move { relay.serve(listener, stop).await });
        // Any answer shows that the relay has saved its address.
        client::call(&url, "", "", Object::new()).await.unwrap_err();
        let link = Operator::open(data.path())
            .unwrap()
            .invite("olga", limits::INVITE_LIFE)
            .unwrap();
        let request = PairRequest {
            invite: link.invite,
            name: "desk".into(),
            platform: "test".into(),
        };
        let credential = client::pair(&url, &request).await.unwrap().credential;
        let mut stage = Self {
            url,
            data,
            credential,
            shutdown,
            served,
            agents: Vec::new(),
        };
        let mut desktop = stage.connect().await;
        for number in 0..agents {
            let added = desktop
                .request(ConsoleRequest::AddAgent {
                    name: number.to_string(),
                })
                .await;
            let Ok(ConsoleReply::Token { agent, token }) = added else {
                panic!("{added:?}")
            };
            stage.agents.push(Agent {
                id: agent,
                token,
                url: stage.url.clone(),
            });
        }
        desktop.advertise(stage.access()).await;
        (stage, desktop)
    }

    pub fn access(&self) -> Access {
        Access {
            opted_in: Capabilities::ALL,
            advertised: Capabilities::ALL,
            grants: self
                .agents
                .iter()
                .map(|agent| (agent.id.clone(), Capabilities::ALL))
                .collect(),
            ..Access::default()
        }
    }

    pub async fn dial(&self, greeting: DeviceFrame) -> Desktop {
        let desktop = Desktop(
            client::dial_device(&self.url, &self.credential)
                .await
                .unwrap(),
        );
        desktop.send(greeting).await;
        desktop
    }

    pub async fn connect(&self) -> Desktop {
        let mut desktop = self.dial(hello(PROTOCOL_VERSION, self.access())).await;
        assert!(matches!(desktop.next().await, RelayFrame::Welcome { .. }));
        desktop
    }
}

impl Desktop {
    pub async fn send(&self, frame: DeviceFrame) {
        self.0.tx.send(frame).await.unwrap();
    }

    /// The next frame other than a pong. Pings meanwhile, so that a slow machine keeps the link.
    pub async fn next(&mut self) -> RelayFrame {
        for _ in 0..PATIENCE.as_secs() {
            match timeout(Duration::from_secs(1), self.0.rx.recv()).await {
                Ok(Some(RelayFrame::Pong)) => {}
                Ok(frame) => return frame.expect("the link closed"),
                Err(_) => self.send(DeviceFrame::Ping).await,
            }
        }
        panic!("no frame came")
    }

    pub async fn next_call(&mut self) -> Call {
        match self.next().await {
            RelayFrame::Call(call) => call,
            other => panic!("expected a call, not {other:?}"),
        }
    }

    pub async fn answer(&self, call: &Call, outcome: Result<Value, ActionError>) {
        self.send(DeviceFrame::Result {
            ticket: call.ticket,
            activity_id: Some(ActivityId(5)),
            outcome: outcome.map(|result| object(result).into()),
        })
        .await;
    }

    /// Also shows that no other frame was on its way.
    pub async fn advertise(&mut self, access: Access) {
        self.send(DeviceFrame::Advertise { serial: 9, access })
            .await;
        assert_eq!(self.next().await, RelayFrame::Advertised { serial: 9 });
    }

    pub async fn request(&mut self, request: ConsoleRequest) -> Result<ConsoleReply, String> {
        self.send(DeviceFrame::Request { id: 1, request }).await;
        loop {
            match self.next().await {
                RelayFrame::Reply { id: 1, reply } => return reply,
                RelayFrame::Roster { .. } => {}
                other => panic!("expected a reply, not {other:?}"),
            }
        }
    }
}

impl Agent {
    pub fn call(&self, action: &str, arguments: Value) -> JoinHandle<Result<Object, ActionError>> {
        let (agent, action) = (self.clone(), action.to_owned());
        tokio::spawn(async move {
            client::call(&agent.url, &agent.token, &action, object(arguments)).await
        })
    }

    pub fn run(&self, id: &str, timeout_ms: u64) -> JoinHandle<Result<Object, ActionError>> {
        self.call(
            "shell.run",
            json!({"argv": ["true"], "callId": id, "timeoutMs": timeout_ms}),
        )
    }

    pub fn http(&self, method: reqwest::Method, route: &str) -> reqwest::RequestBuilder {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE);
        client
            .build()
            .unwrap()
            .request(method, self.url.join(route))
            .bearer_auth(&self.token)
    }

    /// Waits until this many of its calls are running.
    pub async fn has_running(&self, count: usize) {
        let reached = async {
            loop {
                let response = self
                    .http(reqwest::Method::GET, "/api/v1/actions/pending")
                    .send()
                    .await;
                let pending: Value = response.unwrap().json().await.unwrap();
                if pending["calls"].as_array().unwrap().len() == count {
                    return;
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        timeout(PATIENCE, reached).await.unwrap();
    }
}
