//! A sandbox can hold only files that exist. So while a contained command runs, each change in its
//! folders is followed by a look: mounts that were lost are put back, and new files that other tools
//! run by themselves are renamed. The last look is after its end.

mod baseline;
mod doubts;
mod leftovers;
mod pace;
mod slip;
mod sweep;

use std::{
    collections::HashMap,
    fs::Metadata,
    io,
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use deskhand_protocol::{ActionError, ActivityId, ErrorCode};
use parking_lot::{Condvar, Mutex};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::{
    baseline::Baseline,
    doubts::Doubts,
    sweep::{Swept, sweep},
};
pub use self::{slip::Slip, sweep::SetAside};
use super::{
    Holds, View,
    guards::{Guards, Reach},
    notices::Bell,
};
use crate::{Task, commands::hints};

/// While the sandbox is still being built.
const RETRY: Duration = Duration::from_millis(2);
/// A command that keeps putting a file back would have it in place most of the time.
const MOST_RETURNS: usize = 2;
/// Of mounted git settings, which it is the user who changes.
const MOST_HELD_RETURNS: usize = 50;
/// Longer than ending a tree and sweeping after it take.
const END_WAIT: Duration = Duration::from_secs(20);

/// Puts what a call's command had set aside in the activity record.
pub type Reporter = Box<dyn Fn(ActivityId, &[SetAside]) + Send + Sync>;

pub struct Lookouts {
    pub(super) guards: Guards,
    slips: PathBuf,
    /// Oldest first.
    posted: Mutex<Vec<Arc<Lookout>>>,
    left: Condvar,
    is_searching_bulk: AtomicBool,
    reporter: OnceLock<Reporter>,
}

/// Over one command.
pub struct Lookout {
    baseline: Mutex<Baseline>,
    /// Until the last sweep, for a command that may write.
    slip: Mutex<Option<Arc<Slip>>>,
    stage: Mutex<Stage>,
    holds: Mutex<Holds>,
    bell: Bell,
    /// One for each of the two looks that repeat, which holds it meanwhile.
    doubts: Mutex<Doubts>,
    bulk_doubts: Mutex<Doubts>,
    user_has_saved: AtomicBool,
    times_set_aside: Mutex<HashMap<String, usize>>,
    set_aside: Mutex<Vec<SetAside>>,
    ends: CancellationToken,
    why_ended: OnceLock<String>,
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(windows, expect(dead_code))]
pub enum Stage {
    Starts,
    /// With the id of its first process.
    Runs(u32),
    Over,
}

/// What became of the mounts that a command had lost.
#[derive(Default)]
pub struct Mended {
    /// Guarded files that the user saved.
    pub renewed: Vec<(PathBuf, Metadata)>,
    /// Guarded names that may now hold the command's own work.
    pub lost: Vec<PathBuf>,
    /// A place that nothing protects any more.
    pub open: Option<PathBuf>,
    pub is_pending: bool,
}

impl Lookout {
    pub fn slip(&self) -> Option<PathBuf> {
        Some(self.slip.lock().as_ref()?.path.clone())
    }

    #[cfg(unix)]
    pub fn runs_as(&self, leader: u32) {
        *self.stage.lock() = Stage::Runs(leader);
    }

    /// What the agent must be told.
    pub fn news(&self) -> Option<String> {
        hints::set_aside(&self.set_aside.lock())
    }

    pub fn why_ended(&self) -> Option<&str> {
        self.why_ended.get().map(String::as_str)
    }

    fn end(&self, why: impl Into<String>) {
        self.why_ended.get_or_init(|| why.into());
        self.ends.cancel();
    }

    fn stage(&self) -> Stage {
        *self.stage.lock()
    }
}

impl Lookouts {
    pub fn new(slips: PathBuf) -> Self {
        Self {
            guards: Guards::default(),
            slips,
            posted: Mutex::default(),
            left: Condvar::new(),
            is_searching_bulk: AtomicBool::new(false),
            reporter: OnceLock::new(),
        }
    }

    fn report(&self, activity: ActivityId, set_aside: &[SetAside]) {
        if let Some(reporter) = self.reporter.get().filter(|_| !set_aside.is_empty()) {
            reporter(activity, set_aside);
        }
    }

    /// `None` for a command that sees nothing of the user's. The caller keeps file actions and
    /// other commands from beginning between making the view and this.
    pub fn post(&self, task: &Task, view: &View) -> io::Result<Option<Arc<Lookout>>> {
        if !view.shows_folders {
            return Ok(None);
        }
        let writes = !view.searched.is_empty();
        let running = view.alongside.iter().filter(|_| writes).map(|other| {
            self.mend(other);
            other.baseline.lock().clone()
        });
        let running: Vec<_> = running.collect();
        let holds = Holds::new(view, &self.guards.notices);
        let baseline = Baseline::take(task.activity, view, &running);
        let slip = writes.then(|| Slip::create(&self.slips, &baseline));
        let lookout = Arc::new(Lookout {
            slip: Mutex::new(slip.transpose()?.map(Arc::new)),
            baseline: Mutex::new(baseline),
            stage: Mutex::new(Stage::Starts),
            holds: Mutex::new(holds),
            bell: self.guards.notices.bell(),
            doubts: Mutex::default(),
            bulk_doubts: Mutex::default(),
            user_has_saved: AtomicBool::new(false),
            times_set_aside: Mutex::default(),
            set_aside: Mutex::default(),
            ends: CancellationToken::new(),
            why_ended: OnceLock::new(),
        });
        self.posted.lock().push(lookout.clone());
        Ok(Some(lookout))
    }

    pub(super) fn running(&self) -> Vec<Arc<Lookout>> {
        self.posted.lock().clone()
    }

    /// A database that runs as a job without the network is there for other commands to use.
    pub(super) fn spare_sockets_of_commands(&self, sockets: &mut Vec<PathBuf>) {
        for lookout in self.running() {
            if !sockets.is_empty() {
                Holds::spare_sockets(lookout.stage(), sockets);
            }
        }
    }

    /// Looks out until `ending` says that the command's tree is gone, and then for the last time.
    /// Where the command must end, this cancels `stop`.
    pub async fn keep<T>(
        self: &Arc<Self>,
        lookout: Option<&Arc<Lookout>>,
        stop: &CancellationToken,
        ending: impl Future<Output = T>,
    ) -> T {
        let ended = self.look_out(lookout, stop, ending).await;
        if let Some(lookout) = lookout {
            let (all, lookout) = (self.clone(), lookout.clone());
            let _ = spawn_blocking(move || all.last_round(lookout)).await;
        }
        ended
    }

    /// As [`Self::keep`], for a caller that has a thread waiting to do the [`Self::last_round`].
    pub async fn look_out<T>(
        self: &Arc<Self>,
        lookout: Option<&Arc<Lookout>>,
        stop: &CancellationToken,
        ending: impl Future<Output = T>,
    ) -> T {
        let Some(lookout) = lookout else {
            return ending.await;
        };
        let rounds = self.repeat_rounds(lookout);
        let mut ending = pin!(ending);
        tokio::select! {
            ended = &mut ending => ended,
            _ = lookout.ends.run_until_cancelled(rounds) => {
                stop.cancel();
                ending.await
            }
        }
    }

    /// Each round returns when the next is due, if that is sooner than usual.
    fn mend(&self, lookout: &Lookout) -> Option<Instant> {
        let mut holds = lookout.holds.lock();
        let mended = holds.mend(&self.guards.notices, lookout.stage());
        lookout.baseline.lock().amend(&mended);
        lookout
            .user_has_saved
            .fetch_or(!mended.renewed.is_empty(), Ordering::Relaxed);
        if let Some(place) = mended.open {
            lookout.end(hints::left_open(&place));
        }
        mended.is_pending.then(|| Instant::now() + RETRY)
    }

    fn round(&self, lookout: &Lookout) -> Option<Instant> {
        let mut doubts = lookout.doubts.lock();
        if lookout.stage() == Stage::Over {
            return None;
        }
        if let Some(retry) = self.mend(lookout) {
            return Some(retry);
        }
        // A look in the middle of a save doubts the file.
        if lookout.user_has_saved.swap(false, Ordering::Relaxed) {
            *doubts = Doubts::default();
        }
        let mut swept = self.look(lookout, Reach::Projects, Some(&mut doubts));
        self.spare_sockets_of_commands(&mut swept.sockets);
        let mut holds = lookout.holds.lock();
        if let Some(socket) = holds.mask_sockets(&swept.sockets, lookout.stage()) {
            lookout.end(hints::left_open(&socket));
        }
        doubts.next_look()
    }

    fn bulk_round(&self, lookout: &Lookout) -> Option<Instant> {
        let mut doubts = lookout.bulk_doubts.lock();
        if lookout.stage() != Stage::Over {
            self.look(lookout, Reach::BulkAlone, Some(&mut doubts));
        }
        doubts.next_look()
    }

    /// On one of the runtime's threads for blocking.
    pub fn last_round(self: Arc<Self>, lookout: Arc<Lookout>) {
        *lookout.stage.lock() = Stage::Over;
        let earlier_rounds = (lookout.doubts.lock(), lookout.bulk_doubts.lock());
        self.mend(&lookout);
        let passed_bulk = self.look(&lookout, Reach::Projects, None).passed_bulk;
        drop(earlier_rounds);
        self.posted.lock().retain(|it| !Arc::ptr_eq(it, &lookout));
        self.left.notify_all();
        let out_of_reach = lookout.baseline.lock().out_of_reach();
        let Some(slip) = lookout.slip.lock().take() else {
            return;
        };
        if !passed_bulk {
            return self.close(&slip, out_of_reach);
        }
        // Bulk is large, so a result waits for it only where these searches would pile up.
        let is_second = self.is_searching_bulk.swap(true, Ordering::Relaxed);
        let search = move || {
            // The projects are the user's again, so what is new there now is not the command's.
            self.look(&lookout, Reach::BulkAlone, None);
            self.close(&slip, out_of_reach);
            self.is_searching_bulk
                .fetch_and(is_second, Ordering::Relaxed);
        };
        match is_second {
            true => search(),
            false => drop(spawn_blocking(search)),
        }
    }

    fn look(&self, lookout: &Lookout, reach: Reach, doubts: Option<&mut Doubts>) -> Swept {
        let (baseline, runs) = (lookout.baseline.lock().clone(), doubts.is_some());
        let swept = sweep(&baseline, &self.guards, reach, doubts);
        lookout.set_aside.lock().extend_from_slice(&swept.set_aside);
        for one in swept.set_aside.iter().filter(|_| runs) {
            let most = match lookout.holds.lock().has(one.path.as_ref()) {
                true => MOST_HELD_RETURNS,
                false => MOST_RETURNS,
            };
            let mut times = lookout.times_set_aside.lock();
            let times = times.entry(one.path.clone()).or_default();
            *times += 1;
            if *times > most || one.outcome.is_err() {
                lookout.end(hints::KEEPS_MAKING);
            }
        }
        self.report(baseline.activity, &swept.set_aside);
        swept
    }

    /// A file action is about to change these places.
    pub fn expect_change(&self, paths: &[&Path]) {
        let running = self.running();
        if !running.is_empty() {
            let paths = paths.iter().copied().collect();
            for lookout in running {
                lookout.baseline.lock().loosen_under(&paths);
            }
        }
    }

    /// Ends the commands that could change these places, and waits for their last sweep.
    pub fn end_writers(&self, paths: &[&Path]) -> Result<(), ActionError> {
        let mut writers = self.running();
        writers.retain(|lookout| {
            let baseline = lookout.baseline.lock();
            let overlaps = |root: &Path| {
                let mut paths = paths.iter();
                paths.any(|path| path.starts_with(root) || root.starts_with(path))
            };
            baseline.roots().any(overlaps)
        });
        writers.iter().for_each(|it| it.end(hints::MADE_WAY));
        let still_runs = |posted: &mut Vec<Arc<Lookout>>| {
            let is_writer = |it| writers.iter().any(|writer| Arc::ptr_eq(writer, it));
            posted.iter().any(is_writer)
        };
        let mut posted = self.posted.lock();
        let waited = self.left.wait_while_for(&mut posted, still_runs, END_WAIT);
        if waited.timed_out() {
            return Err(ErrorCode::FsConflict.because(
                "A command that could change this has not ended yet, so nothing was done. Call again.",
            ));
        }
        Ok(())
    }
}
