//! Holds many simulated desktops on one real `deskhand-relay`, calls them, and restarts it.
//!
//! `load RELAY_BINARY [DESKTOPS] [CALLS_PER_SECOND]`, on Linux, from a release build. Each desktop
//! has an owner and an agent of its own, uses the real link, and answers a read with 4 KiB.

use std::{
    env, fs,
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use deskhand_protocol::{
    Access, Capabilities, Object, PairRequest, RelayUrl,
    frames::{ConsoleReply, ConsoleRequest, DeviceFrame, HEARTBEAT, PROTOCOL_VERSION, RelayFrame},
};
use deskhand_relay::{DeviceChannel, client, limits, operator::Operator};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{Instant, interval_at, sleep, sleep_until},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CALLING: Duration = Duration::from_secs(30);
static ONLINE: AtomicUsize = AtomicUsize::new(0);
static LOST: AtomicUsize = AtomicUsize::new(0);

struct Server(Child);

impl Server {
    fn start(binary: &str, data: &Path, address: &str, options: &[&str]) -> Result<Self> {
        let mut command = Command::new(binary);
        command
            .args(["serve", "--listen", address, "--data"])
            .arg(data)
            .args(options);
        Ok(Self(command.stderr(Stdio::null()).spawn()?))
    }

    fn memory(&self) -> Result<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let mebibytes = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
        };
        let (now, peak) = mebibytes("VmRSS:")
            .zip(mebibytes("VmHWM:"))
            .context("no memory figures")?;
        Ok(format!("{now} MiB resident, peak {peak} MiB"))
    }

    fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let ticks = stat
            .split_whitespace()
            .skip(13)
            .take(2)
            .map(str::parse::<u64>);
        Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

async fn greet(url: &RelayUrl, credential: &str, access: &Access) -> Result<DeviceChannel> {
    let mut link = client::dial_device(url, credential).await?;
    let hello = DeviceFrame::Hello {
        protocol: PROTOCOL_VERSION,
        version: "load".into(),
        name: "desk".into(),
        platform: "linux".into(),
        access: access.clone(),
    };
    link.tx.send(hello).await?;
    ensure!(
        matches!(link.rx.recv().await, Some(RelayFrame::Welcome { .. })),
        "no welcome"
    );
    Ok(link)
}

/// Pairs a desktop, leaves it running, and returns its agent's token.
async fn enrol(url: RelayUrl, invite: String) -> Result<String> {
    let (name, platform) = ("desk".into(), "linux".into());
    let credential = client::pair(
        &url,
        &PairRequest {
            invite,
            name,
            platform,
        },
    )
    .await?
    .credential;
    let mut link = greet(&url, &credential, &Access::default()).await?;
    let request = ConsoleRequest::AddAgent {
        name: "agent".into(),
    };
    link.tx
        .send(DeviceFrame::Request { id: 1, request })
        .await?;
    let (agent, token) = loop {
        match link.rx.recv().await {
            Some(RelayFrame::Reply {
                reply: Ok(ConsoleReply::Token { agent, token }),
                ..
            }) => break (agent, token),
            Some(RelayFrame::Roster { .. }) => {}
            other => bail!("no agent: {other:?}"),
        }
    };
    let access = Access {
        opted_in: Capabilities::ALL,
        advertised: Capabilities::ALL,
        grants: [(agent, Capabilities::ALL)].into(),
        ..Access::default()
    };
    link.tx
        .send(DeviceFrame::Advertise {
            serial: 1,
            access: access.clone(),
        })
        .await?;
    link.rx.recv().await;
    tokio::spawn(async move {
        loop {
            ONLINE.fetch_add(1, Relaxed);
            answer_calls(link).await;
            ONLINE.fetch_sub(1, Relaxed);
            LOST.fetch_add(1, Relaxed);
            link = redial(&url, &credential, &access).await;
        }
    });
    Ok(token)
}

/// Backs off as a real desktop does.
async fn redial(url: &RelayUrl, credential: &str, access: &Access) -> DeviceChannel {
    let mut ceiling = Duration::from_millis(250);
    loop {
        sleep(ceiling.mul_f64(rand::random_range(0.5..1.0))).await;
        ceiling = (ceiling * 2).min(Duration::from_secs(4));
        if let Ok(link) = Box::pin(greet(url, credential, access)).await {
            return link;
        }
    }
}

async fn answer_calls(mut link: DeviceChannel) -> Option<()> {
    let mut heartbeat = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    loop {
        let frame = tokio::select! {
            _ = heartbeat.tick() => DeviceFrame::Ping,
            frame = link.rx.recv() => match frame? {
                RelayFrame::Call(call) => DeviceFrame::Result {
                    ticket: call.ticket,
                    activity_id: None,
                    outcome: Ok(Object::from_iter([("content".into(), "fifteen letters\n".repeat(256).into())]).into()),
                },
                _ => continue,
            },
        };
        link.tx.send(frame).await.ok()?;
    }
}

/// Calls at a steady rate whatever the answers do, and times each call from when it was due.
async fn call(
    url: &RelayUrl,
    tokens: &Arc<Vec<String>>,
    rate: u32,
    length: Duration,
) -> Result<String> {
    const CALLERS: u32 = 64;
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()?;
    let started = Instant::now();
    let total = rate * length.as_secs() as u32;
    let mut callers = JoinSet::new();
    for caller in 0..CALLERS {
        let (http, tokens, address) = (
            http.clone(),
            tokens.clone(),
            url.join("/api/v1/actions/call"),
        );
        callers.spawn(async move {
            let body =
                json!({"action": "arinova.local.fs.read_file", "arguments": {"path": "a.txt"}});
            let mut times = Vec::new();
            for number in (caller..total).step_by(CALLERS as usize) {
                let due = started + Duration::from_secs(number.into()) / rate;
                sleep_until(due).await;
                let request = http
                    .post(&address)
                    .bearer_auth(&tokens[rand::random_range(0..tokens.len())]);
                let answer: Value = request.json(&body).send().await?.json().await?;
                ensure!(answer["status"] == "success", "a call failed: {answer}");
                times.push(due.elapsed());
            }
            Ok(times)
        });
    }
    let mut times = callers
        .join_all()
        .await
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .concat();
    times.sort_unstable();
    let achieved = f64::from(total) / started.elapsed().as_secs_f64();
    let (median, slow) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    Ok(format!(
        "{total} calls, {achieved:.0} a second, median {median:.1?}, 99th percentile {slow:.1?}"
    ))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let binary = env::args()
        .nth(1)
        .context("usage: load RELAY_BINARY [DESKTOPS] [CALLS_PER_SECOND]")?;
    let desktops: usize = env::args().nth(2).map_or(Ok(10_000), |text| text.parse())?;
    let rate: u32 = env::args().nth(3).map_or(Ok(2000), |text| text.parse())?;
    let data = tempfile::TempDir::new()?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let url: RelayUrl = format!("http://{address}").parse()?;
    // They all pair from one address. They come back, after the restart, under the usual limit.
    let open = ["--anonymous-per-minute=1000000"];
    let server = Server::start(&binary, data.path(), &address, &open)?;
    let invite = |operator: &Operator, number: usize| {
        operator.invite(&format!("owner-{number}"), limits::INVITE_LIFE)
    };
    let operator = (0..100)
        .find_map(|_| {
            std::thread::sleep(Duration::from_millis(100));
            Operator::open(data.path())
                .ok()
                .filter(|operator| invite(operator, 0).is_ok())
        })
        .context("the relay did not start")?;
    println!("empty: {}", server.memory()?);

    let invites = (0..desktops)
        .map(|number| invite(&operator, number))
        .collect::<Result<Vec<_>, _>>()?;
    let enrolled = stream::iter(invites).map(|link| enrol(link.relay, link.invite));
    let tokens = Arc::new(
        enrolled
            .buffer_unordered(16)
            .try_collect::<Vec<_>>()
            .await?,
    );
    let before = server.cpu()?;
    sleep(3 * HEARTBEAT).await;
    let share = (server.cpu()? - before).div_duration_f64(3 * HEARTBEAT) * 100.0;
    println!(
        "{} idle desktops: {}, {share:.1}% of a core",
        ONLINE.load(Relaxed),
        server.memory()?
    );

    let before = server.cpu()?;
    println!("{}", call(&url, &tokens, rate, CALLING).await?);
    let each = (server.cpu()? - before) / (rate * CALLING.as_secs() as u32);
    println!(
        "after the calls: {}, {each:.0?} of CPU a call",
        server.memory()?
    );
    ensure!(
        LOST.load(Relaxed) == 0,
        "{} links were lost",
        LOST.load(Relaxed)
    );

    drop(server);
    let restarted = Instant::now();
    let server = Server::start(&binary, data.path(), &address, &[])?;
    while LOST.load(Relaxed) < desktops || ONLINE.load(Relaxed) < desktops {
        ensure!(
            restarted.elapsed().as_secs() < 120,
            "only {} came back",
            ONLINE.load(Relaxed)
        );
        sleep(Duration::from_millis(20)).await;
    }
    println!(
        "all back {:.1?} after a kill and restart: {}",
        restarted.elapsed(),
        server.memory()?
    );
    println!("{}", call(&url, &tokens, rate, CALLING / 6).await?);
    println!("at the end: {}", server.memory()?);
    Ok(())
}
