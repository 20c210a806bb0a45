//! When a permitted call gets its thread.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::settings::AgentKey;

/// Each running call holds a thread. Further calls queue, so one agent cannot take them all.
const RUNNING_PER_AGENT: usize = 128;
/// Leaves some of tokio's 512 blocking threads free for Pause and Stop.
const RUNNING_IN_ALL: usize = 384;
/// A call that is stopped while it waits needs a thread only to be recorded.
const STOPPED_AT_ONCE: usize = 16;
/// A burst of quick calls is done sooner by a few threads than by one each, in far less memory.
const QUICK_PER_AGENT: usize = 16;
/// A call that has run for longer is slow. Quick ones can wait nearly this long for a busy core.
const QUICK: Duration = Duration::from_millis(20);

pub struct Queue {
    lanes: Mutex<HashMap<AgentKey, Arc<Lane>>>,
    threads: Arc<Semaphore>,
    for_stopped: Arc<Semaphore>,
}

struct Lane {
    /// Held by the call that is next.
    line: tokio::sync::Mutex<()>,
    threads: Arc<Semaphore>,
    /// When each running call started, oldest first.
    running: Mutex<Vec<Instant>>,
    one_ended: Notify,
}

/// Held while a call runs.
struct Turn {
    lane: Arc<Lane>,
    started: Instant,
    _threads: [Option<OwnedSemaphorePermit>; 2],
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut running = self.lane.running.lock();
        if let Ok(at) = running.binary_search(&self.started) {
            running.remove(at);
        }
        drop(running);
        self.lane.one_ended.notify_one();
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            lanes: Mutex::default(),
            threads: Arc::new(Semaphore::new(RUNNING_IN_ALL)),
            for_stopped: Arc::new(Semaphore::new(STOPPED_AT_ONCE)),
        }
    }
}

impl Default for Lane {
    fn default() -> Self {
        Self {
            line: tokio::sync::Mutex::default(),
            threads: Arc::new(Semaphore::new(RUNNING_PER_AGENT)),
            running: Mutex::default(),
            one_ended: Notify::new(),
        }
    }
}

/// If the next call should wait for one of those running to end: until when at most.
/// Each call that turns out slow makes room for two, so a burst of those is soon under way.
fn crowded_until(running: &[Instant], now: Instant) -> Option<Instant> {
    let (slow, new) = running.split_at(running.partition_point(|it| *it + QUICK <= now));
    (new.len() >= slow.len().max(QUICK_PER_AGENT)).then(|| new[0] + QUICK)
}

impl Queue {
    /// Gives what a call must hold for as long as it has its thread.
    pub async fn wait(&self, agent: &AgentKey, stop: &CancellationToken) -> impl Send + use<> {
        match stop.run_until_cancelled(self.turn(agent)).await {
            Some(turn) => Ok(turn),
            None => Err(Arc::clone(&self.for_stopped).acquire_owned().await),
        }
    }

    async fn turn(&self, agent: &AgentKey) -> Turn {
        let lane = Arc::clone(self.lanes.lock().entry(agent.clone()).or_default());
        let _first_in_line = lane.line.lock().await;
        let crowded = || crowded_until(&lane.running.lock(), Instant::now());
        while let Some(until) = crowded() {
            let _ = timeout_at(until, lane.one_ended.notified()).await;
        }
        let threads = [
            Arc::clone(&lane.threads).acquire_owned().await.ok(),
            Arc::clone(&self.threads).acquire_owned().await.ok(),
        ];
        let started = Instant::now();
        lane.running.lock().push(started);
        Turn {
            lane: Arc::clone(&lane),
            started,
            _threads: threads,
        }
    }

    pub fn forget_idle(&self) {
        let mut lanes = self.lanes.lock();
        lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
    }
}

#[cfg(test)]
mod tests {
    use deskhand_protocol::AgentId;
    use futures_util::{FutureExt, future::join_all};
    use tokio::{task::unconstrained, time::timeout};

    use super::*;

    fn agent(name: &str) -> AgentKey {
        AgentKey::new("relay", &AgentId(name.into()))
    }

    async fn turns(queue: &Queue, name: &str, count: usize) -> Vec<Turn> {
        let agent = agent(name);
        join_all((0..count).map(|_| queue.turn(&agent))).await
    }

    fn starts_at_once(queue: &Queue, name: &str) -> bool {
        unconstrained(queue.turn(&agent(name)))
            .now_or_never()
            .is_some()
    }

    #[test]
    fn a_call_waits_only_behind_several_that_may_be_quick() {
        let long_ago = Instant::now();
        let now = long_ago + QUICK;
        let wait = |slow, new| crowded_until(&[vec![long_ago; slow], vec![now; new]].concat(), now);
        assert_eq!(
            [wait(0, 0), wait(0, 15), wait(100, 0), wait(32, 31)],
            [None; 4]
        );
        assert_eq!(
            [wait(0, 16), wait(1, 16), wait(32, 32)],
            [Some(now + QUICK); 3]
        );
    }

    #[tokio::test]
    async fn calls_in_a_row_never_wait_for_one_that_goes_on() {
        let queue = Queue::default();
        let goes_on = turns(&queue, "ada", 1).await;
        assert!((0..40).all(|_| starts_at_once(&queue, "ada")));
        drop(goes_on);
        queue.forget_idle();
        assert!(queue.lanes.lock().is_empty());
    }

    #[tokio::test]
    async fn a_call_in_a_burst_starts_as_soon_as_one_before_it_ends() {
        let (queue, ada) = (Queue::default(), agent("ada"));
        let mut running = turns(&queue, "ada", QUICK_PER_AGENT).await;
        // So that none of them counts as slow, however long this test takes.
        let later = Instant::now() + Duration::from_secs(3_600);
        running[0].lane.running.lock().fill(later);
        running[0].started = later;
        let mut next = Box::pin(unconstrained(queue.turn(&ada)));
        assert!(next.as_mut().now_or_never().is_none());
        drop(running.remove(0));
        assert!(next.now_or_never().is_some());
    }

    #[tokio::test]
    async fn slow_calls_all_start_up_to_the_limits() {
        let queue = Queue::default();
        let mut adas = turns(&queue, "ada", RUNNING_PER_AGENT).await;
        queue.forget_idle();
        let is_held_up = async |name| timeout(QUICK * 5, turns(&queue, name, 1)).await.is_err();
        assert!(is_held_up("ada").await);
        assert!(starts_at_once(&queue, "bob"));

        let _bobs = turns(&queue, "bob", RUNNING_PER_AGENT).await;
        let _cats = turns(&queue, "cat", RUNNING_PER_AGENT).await;
        assert!(is_held_up("dan").await);
        adas.pop();
        assert!(!is_held_up("dan").await);
    }

    #[tokio::test]
    async fn calls_stopped_in_the_queue_get_few_threads_but_wait_for_no_running_call() {
        let (queue, ada) = (Queue::default(), agent("ada"));
        let _running = turns(&queue, "ada", RUNNING_PER_AGENT).await;
        let stop = CancellationToken::new();
        stop.cancel();
        let stopped = || unconstrained(queue.wait(&ada, &stop)).now_or_never();
        let mut being_recorded: Vec<_> = (0..100).map_while(|_| stopped()).collect();
        assert_eq!(being_recorded.len(), STOPPED_AT_ONCE);
        being_recorded.pop();
        assert!(stopped().is_some());
    }
}
