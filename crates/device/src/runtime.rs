//! Starting and ending the runtime that the app and `deskhand up` share.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::File,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use deskhand_host::{Host, HostConfig, os};
use deskhand_protocol::RelayUrl;
use deskhand_relay::{Mode, Relay};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{broadcast, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Home, clients,
    control::{self, ControlError, ControlErrorKind, Reply, Request, View},
    device::{Device, Unsaved},
    embedded::Embedded,
    link::Link,
    policy::Policy,
    record::Record,
    settings::{LOCAL, Settings},
};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);
const INTAKE_DELAY: Duration = Duration::from_secs(1);
const TAKEOVER_LIMIT: Duration = Duration::from_secs(15);
const DRAIN_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Takes over from a running `deskhand up`.
    App,
    Headless,
}

pub struct Options {
    pub home: Home,
    /// The embedded relay's loopback address. It is kept for later starts.
    pub listen: Option<SocketAddr>,
    pub public_url: Option<RelayUrl>,
    pub role: Role,
}

/// A running Deskhand. One runs per home.
#[derive(Clone)]
pub struct Runtime {
    device: Arc<Device>,
    role: Role,
    /// Where it was started. A request can come from any thread.
    executor: Handle,
    shows: broadcast::Sender<Option<String>>,
    yielded: CancellationToken,
    ended: CancellationToken,
}

fn cannot_start(home: &Home, cause: impl Display) -> ControlError {
    let home = home.path().display();
    ControlErrorKind::Failed.because(format!(
        "Deskhand cannot start with its state in {home}: {cause}"
    ))
}

impl Runtime {
    /// Returns once agents on this computer can call.
    pub async fn start(options: Options) -> Result<Self, ControlError> {
        let Options {
            home,
            listen,
            public_url,
            role,
        } = options;
        if listen.is_some_and(|address| !address.ip().is_loopback()) {
            return Err(ControlErrorKind::Invalid.because(
                "The embedded relay listens on loopback only, such as 127.0.0.1:7420. To reach it from elsewhere, point a tunnel at it and pass --public-url.",
            ));
        }
        let home_lock = claim(&home, role).await?;
        let opened = spawn_blocking({
            let home = home.clone();
            move || open(home)
        });
        let device = Arc::new(opened.await.map_err(|error| cannot_start(&home, error))??);
        device.blocking(recover_commands).await;
        listen_for_agents(&device, listen, public_url).await?;

        let settings = device.policy.lock().settings.clone();
        device.refresh(settings.opted_in).await;
        let listener =
            os::ControlListener::bind(home.path()).map_err(|e| cannot_start(&home, e))?;
        // From here on calls come, and one that hangs can write to the record until this process ends.
        std::mem::forget(home_lock);
        for (relay, pairing) in settings.relays {
            Link::start(&device, relay, pairing.url);
        }
        if let Some(local) = device.link(LOCAL) {
            local.first_attempt().await;
        }

        let runtime = Self {
            device,
            role,
            executor: Handle::current(),
            shows: broadcast::Sender::new(4),
            yielded: CancellationToken::new(),
            ended: CancellationToken::new(),
        };
        runtime.spawn(control::serve(listener, runtime.clone()));
        runtime.spawn(keep_probing(Arc::clone(&runtime.device)));
        runtime.spawn(keep_pruning(Arc::clone(&runtime.device)));
        runtime.spawn(keep_emptying_intake(Arc::clone(&runtime.device)));
        Ok(runtime)
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    pub async fn request(&self, request: Request) -> Result<Reply, ControlError> {
        match (&request, self.role) {
            (Request::Yield, Role::Headless) => {
                self.yielded.cancel();
                return Ok(Reply::Done);
            }
            (Request::Show { link }, Role::App) => {
                let _ = self.shows.send(link.clone());
                return Ok(Reply::Done);
            }
            _ => {}
        }
        // On a task of its own, so that a caller who stops waiting leaves no change half made.
        let carried_out = self
            .executor
            .spawn(control::carry_out(Arc::clone(&self.device), request));
        carried_out
            .await
            .map_err(|error| ControlErrorKind::Failed.because(error))?
    }

    pub(crate) fn embedded(&self) -> &Embedded {
        &self.device.embedded
    }

    pub fn view(&self) -> View {
        control::render(&self.device)
    }

    /// Fires whenever the view may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.device.changed.subscribe()
    }

    /// The `Request::Show`s that a second launch of the app sends, each with its pairing link.
    pub fn shows(&self) -> broadcast::Receiver<Option<String>> {
        self.shows.subscribe()
    }

    /// Returns when the app asks to take over.
    pub async fn yielded(&self) {
        self.yielded.cancelled().await;
    }

    /// Stops every call and job, and tells the agents. The home is free once this process ends.
    pub async fn shutdown(&self) {
        let device = &self.device;
        device.policy.lock().quitting = true;
        device.enforce().await;
        let _ = timeout(DRAIN_LIMIT, async {
            device.mirrored().await;
            device.embedded.stop().await;
        })
        .await;
        for link in std::mem::take(&mut *device.links.lock()).into_values() {
            link.close();
        }
        self.ended.cancel();
        let emptied = device.blocking(|device| device.record.empty_intake());
        let _ = timeout(DRAIN_LIMIT, emptied).await;
    }
}

async fn claim(home: &Home, role: Role) -> Result<File, ControlError> {
    let running = || {
        ControlErrorKind::AlreadyRunning
            .because("Deskhand is already running. See `deskhand status`, or quit it first.")
    };
    let started = Instant::now();
    loop {
        if let Some(lock) = home.try_lock().map_err(|error| cannot_start(home, error))? {
            return Ok(lock);
        }
        if role == Role::Headless || started.elapsed() > TAKEOVER_LIMIT {
            return Err(running());
        }
        let holder = home.clone();
        let asked = spawn_blocking(move || control::send(&holder, &Request::Yield)).await;
        if matches!(asked, Ok(Err(error)) if error.kind == ControlErrorKind::AlreadyRunning) {
            return Err(running());
        }
        sleep(Duration::from_millis(50)).await;
    }
}

fn open(home: Home) -> Result<Device, ControlError> {
    let (settings, locked) = match Settings::load(&Settings::path(&home)) {
        Ok(settings) => (settings, None),
        Err(why) => (Settings::default(), Some(why)),
    };
    let changed = watch::Sender::new(());
    let mut own_places = vec![home.path().to_owned()];
    own_places.extend(Home::standard_path());
    own_places.extend(clients::config_paths());
    let data_dir = home.path().join("host");
    os::create_private_dir(&data_dir).map_err(|error| cannot_start(&home, error))?;
    let host = Host::new(&HostConfig {
        data_dir,
        own_places,
        runtime: Handle::current(),
        on_change: Arc::new({
            let changed = changed.clone();
            move || changed.send_replace(())
        }),
    })
    .map_err(|error| cannot_start(&home, error))?;
    host.desktop.set_hidden_apps(settings.hidden_apps.clone());

    let record = Record::open(&home.path().join("activity.db"), changed.clone())
        .map_err(|error| cannot_start(&home, format!("activity.db cannot be opened: {error}")))?;
    let relay = Relay::open(&home.path().join("relay"), Mode::Embedded)
        .map_err(|error| cannot_start(&home, error))?;
    relay.set_public_url(settings.public_url.clone());

    Ok(Device {
        name: os::computer_name(),
        home,
        host: Arc::new(host),
        record,
        policy: Mutex::new(Policy {
            settings,
            locked,
            probes: BTreeMap::new(),
            quitting: false,
        }),
        ledger: Default::default(),
        workers: Default::default(),
        held: Default::default(),
        approvals: Default::default(),
        embedded: Embedded::new(relay),
        links: Mutex::default(),
        prober: Default::default(),
        changed,
        enforced: Default::default(),
        editing: Default::default(),
    })
}

fn recover_commands(device: &Arc<Device>) {
    let weak = Arc::downgrade(device);
    device.host.commands.recover(Box::new(move |call, files| {
        if let Some(device) = weak.upgrade() {
            device.record.set_aside(call, files);
        }
    }));
}

async fn listen_for_agents(
    device: &Arc<Device>,
    listen: Option<SocketAddr>,
    public_url: Option<RelayUrl>,
) -> Result<(), ControlError> {
    let kept = device.policy.lock().settings.listen;
    let address = match device.embedded.listen(listen.or(kept)).await {
        Ok(address) => Some(address),
        // The kept port may come free again: the link keeps trying, and shows why it is offline.
        Err(_) if listen.is_none() && kept.is_some() => kept,
        Err(why) => return Err(ControlErrorKind::Failed.because(why)),
    };
    if address == kept && public_url.is_none() {
        return Ok(());
    }
    let keep = device.change(Unsaved::StillApplies, |settings| {
        settings.listen = address;
        settings.public_url = public_url.or(settings.public_url.take());
        Ok(())
    });
    match keep.await {
        Err(error) if error.kind != ControlErrorKind::Locked => Err(error),
        _ => Ok(()),
    }
}

/// Also what ends expired grants and approvals.
async fn keep_probing(device: Arc<Device>) {
    loop {
        sleep(PROBE_INTERVAL).await;
        let opted_in = device.policy.lock().settings.opted_in;
        device.held.forget_old();
        if device.ledger.forget_old() {
            device.notify();
        }
        device.refresh(opted_in).await;
    }
}

/// Soon, since moving lines that the system has written out would expose them to a power cut again.
/// A failure is a change too, so it is tried again.
async fn keep_emptying_intake(device: Arc<Device>) {
    let mut changes = device.changed.subscribe();
    // For the calls that came before this.
    changes.mark_changed();
    while changes.changed().await.is_ok() {
        sleep(INTAKE_DELAY).await;
        device.blocking(|device| device.record.empty_intake()).await;
    }
}

async fn keep_pruning(device: Arc<Device>) {
    loop {
        if let Err(error) = control::apply_retention(&device).await {
            tracing::warn!(%error, "old activity could not be removed");
        }
        sleep(PRUNE_INTERVAL).await;
    }
}
