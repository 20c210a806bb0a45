//! The runtime's shared state, and the one way its settings change.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use deskhand_host::Host;
use deskhand_protocol::Capabilities;
use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::watch, task::spawn_blocking, time::timeout};

use crate::{
    Home,
    approvals::Approvals,
    calls::{Cause, HeldResults, Ledger, Workers},
    control::{ControlError, ControlErrorKind},
    embedded::Embedded,
    link::Link,
    policy::{Authority, Policy},
    probes::Prober,
    record::Record,
    settings::{AgentKey, RelayKey, Settings},
};

/// How long a change waits for the calls it stopped to finish cleaning up.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(3);

pub struct Device {
    pub home: Home,
    pub name: String,
    pub host: Arc<Host>,
    pub record: Record,
    pub policy: Mutex<Policy>,
    pub ledger: Ledger,
    pub workers: Workers,
    pub held: HeldResults,
    pub approvals: Approvals,
    pub embedded: Embedded,
    pub links: Mutex<BTreeMap<RelayKey, Arc<Link>>>,
    pub prober: Prober,
    /// Fires whenever the `View` may have changed.
    pub changed: watch::Sender<()>,
    /// What running work was last held to.
    pub enforced: tokio::sync::Mutex<BTreeMap<AgentKey, Authority>>,
    /// Held from reading the settings to saving them.
    pub editing: tokio::sync::Mutex<()>,
}

/// What becomes of a change that cannot be saved.
#[derive(Clone, Copy, PartialEq)]
pub enum Unsaved {
    Dropped,
    /// For changes that only take access away: a full disk must not block Pause.
    StillApplies,
}

impl Device {
    pub fn notify(&self) {
        self.changed.send_replace(());
    }

    /// Runs work that blocks off the async threads.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> T {
        let device = Arc::clone(self);
        match spawn_blocking(move || work(&device)).await {
            Ok(done) => done,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_runtime_is_ending) => std::future::pending().await,
        }
    }

    /// Edits and saves the settings, and puts them in force on this device.
    pub async fn change(
        self: &Arc<Self>,
        unsaved: Unsaved,
        edit: impl FnOnce(&mut Settings) -> Result<(), ControlError>,
    ) -> Result<(), ControlError> {
        let editing = self.editing.lock().await;
        let (before, locked) = {
            let policy = self.policy.lock();
            (policy.settings.clone(), policy.locked.clone())
        };
        let mut settings = before.clone();
        edit(&mut settings)?;
        let saved = match locked {
            Some(why) => Err(ControlErrorKind::Locked.because(why)),
            None => self.save(settings.clone(), unsaved).await,
        };
        if saved.is_ok() || unsaved == Unsaved::StillApplies {
            if settings.hidden_apps != before.hidden_apps {
                self.host
                    .desktop
                    .set_hidden_apps(settings.hidden_apps.clone());
            }
            self.embedded
                .relay
                .set_public_url(settings.public_url.clone());
            self.policy.lock().settings = settings;
            drop(editing);
            self.enforce().await;
            self.notify();
        }
        saved
    }

    async fn save(
        self: &Arc<Self>,
        settings: Settings,
        unsaved: Unsaved,
    ) -> Result<(), ControlError> {
        let saved = self.blocking(move |device| settings.save(&Settings::path(&device.home)));
        saved.await.map_err(|error| {
            let effect = match unsaved {
                Unsaved::Dropped => "Nothing was changed.",
                Unsaved::StillApplies => {
                    "The change is in force, but only until Deskhand restarts."
                }
            };
            let home = self.home.path().display();
            ControlErrorKind::Failed.because(format!(
                "The settings cannot be saved in {home}: {error}. {effect}"
            ))
        })
    }

    /// Brings calls, jobs, approvals and relays in line with the policy as it stands now.
    pub async fn enforce(self: &Arc<Self>) {
        let mut enforced = self.enforced.lock().await;
        let now = Timestamp::now();
        let mut losses = Vec::new();
        let mut stopped = Vec::new();
        {
            // Calls are admitted under this lock too, so none slips between the old and the new.
            let policy = self.policy.lock();
            let agents = policy.settings.agents();
            let current = agents.map(|(key, _)| (key.clone(), policy.authority(&key, now)));
            for (key, before) in std::mem::replace(&mut *enforced, current.collect()) {
                let lost = before.lost_in(&policy.authority(&key, now));
                if !lost.is_empty() {
                    stopped.extend(self.ledger.stop_using(&key, lost, Cause::of_loss(&policy)));
                    losses.push((key, lost));
                }
            }
            if self.approvals.withdraw_moot(&policy, now) {
                self.notify();
            }
            for (relay, link) in self.links.lock().iter() {
                link.advertise(policy.mirror(relay, now));
            }
        }
        if !losses.is_empty() {
            let ended = join_all(stopped.iter().map(|flight| flight.ended()));
            let _ = timeout(CLEAN_UP_LIMIT, ended).await;
            self.release(losses).await;
        }
    }

    /// Ends the jobs, watches and held input of agents that lost capabilities.
    pub async fn release(self: &Arc<Self>, losses: Vec<(AgentKey, Capabilities)>) {
        let released = losses.into_iter().map(|(key, lost)| {
            self.blocking(move |device| device.host.release(&key.owner(), lost))
        });
        let _ = timeout(CLEAN_UP_LIMIT, join_all(released)).await;
        self.notify();
    }

    /// Probes these capabilities, and advertises whatever changed.
    pub async fn refresh(self: &Arc<Self>, capabilities: Capabilities) {
        let probes = capabilities.iter().map(|capability| async move {
            let answer = self.prober.probe(&self.host, capability).await;
            let probes = &mut self.policy.lock().probes;
            if probes.get(&capability) != answer.as_ref() {
                match answer {
                    Some(probe) => probes.insert(capability, probe),
                    None => probes.remove(&capability),
                };
                self.notify();
            }
        });
        join_all(probes).await;
        self.enforce().await;
    }

    /// Returns once every connected relay holds the current access.
    pub async fn mirrored(&self) {
        let links: Vec<_> = self.links.lock().values().cloned().collect();
        join_all(links.iter().map(|link| link.mirrored())).await;
    }

    pub fn link(&self, relay: &str) -> Option<Arc<Link>> {
        self.links.lock().get(relay).cloned()
    }
}
