//! Handing a call to a thread that may block, and waiting for it.

use std::{
    future::poll_fn,
    iter, mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
    thread::available_parallelism,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::oneshot, task::spawn_blocking, time::sleep};
use tokio_util::sync::CancellationToken;

use super::queue::{Queue, Turn};
use crate::settings::AgentKey;

/// Work that has not begun by now is probably waiting for this very core.
const BEGUN_WITHIN: Duration = Duration::from_micros(25);
/// A small read takes about half of this.
const DONE_WITHIN: Duration = Duration::from_micros(150);
/// While calls wait to see whether those before them are slow.
const RECHECK: Duration = Duration::from_millis(5);

type Work = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Workers(Arc<Mutex<State>>);

struct State {
    queue: Queue<Work>,
    will_recheck: bool,
}

impl Default for Workers {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State {
            queue: Queue::new(available_parallelism().map_or(1, usize::from)),
            will_recheck: false,
        })))
    }
}

impl Workers {
    /// Gives `None` if `work` panics or gets no thread. Dropping this does not take `work` back.
    pub async fn run<T: Send + 'static>(
        &self,
        agent: &AgentKey,
        stop: &CancellationToken,
        may_be_quick: bool,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, mut answered) = oneshot::channel();
        let has_begun = Arc::new(AtomicBool::new(false));
        let work = Box::new({
            let has_begun = Arc::clone(&has_begun);
            move || {
                has_begun.store(true, Relaxed);
                drop(answer.send(work()));
            }
        });
        let ticket = self.update(|state| state.queue.add(agent, work));
        if may_be_quick {
            stay_awake(&has_begun, || !answered.is_empty()).await;
        }
        if let Some(answer) = stop.run_until_cancelled(&mut answered).await {
            return answer.ok();
        }
        self.update(|state| state.queue.stop(ticket));
        answered.await.ok()
    }

    /// Makes a change, and then starts each call that may start.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let changed = change(&mut state);
        let starting: Vec<_> = iter::from_fn(|| state.queue.next(Instant::now())).collect();
        let recheck = state.queue.waits_for_time() && !mem::replace(&mut state.will_recheck, true);
        drop(state);
        for (turn, work) in starting {
            self.start(turn, work);
        }
        if recheck {
            tokio::spawn(self.clone().recheck());
        }
        changed
    }

    fn start(&self, turn: Turn, work: Work) {
        let (workers, first) = (self.clone(), (turn.clone(), work));
        let spawn = || spawn_blocking(move || workers.work_from(first));
        // Tokio panics where the system has no thread to give.
        if catch_unwind(AssertUnwindSafe(spawn)).is_err() {
            self.0.lock().queue.end(turn);
        }
    }

    async fn recheck(self) {
        sleep(RECHECK).await;
        self.update(|state| state.will_recheck = false);
    }

    /// A thread goes on to the next call itself, which saves waking two.
    fn work_from(&self, first: (Turn, Work)) {
        let mut next = Some(first);
        while let Some((turn, work)) = next {
            let _ = catch_unwind(AssertUnwindSafe(work));
            next = self.update(|state| {
                state.queue.end(turn);
                state.queue.next(Instant::now())
            });
        }
    }
}

/// Waking this thread again would take a tenth of a quick call's time. Its other tasks go on meanwhile.
async fn stay_awake(has_begun: &AtomicBool, is_done: impl Fn() -> bool) {
    let handed_over = Instant::now();
    // Not `yield_now`: that parks the thread, which then has to be woken all the same.
    poll_fn(|context| {
        let patience = match has_begun.load(Relaxed) {
            true => DONE_WITHIN,
            false => BEGUN_WITHIN,
        };
        if is_done() || handed_over.elapsed() > patience {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use deskhand_protocol::AgentId;
    use futures_util::{FutureExt, future::join_all};
    use parking_lot::Condvar;
    use tokio::time::timeout;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn ada() -> AgentKey {
        AgentKey::new("relay", &AgentId("ada".into()))
    }

    #[tokio::test]
    async fn calls_that_wait_for_each_other_all_start() {
        let (workers, ada, stop) = (Workers::default(), ada(), CancellationToken::new());
        let absent = Arc::new((Mutex::new(100), Condvar::new()));
        let give_up = Instant::now() + PATIENCE;
        let calls = (0..100).map(|_| {
            let absent = Arc::clone(&absent);
            workers.run(&ada, &stop, false, move || {
                let (mut count, one_came) = (absent.0.lock(), &absent.1);
                *count -= 1;
                one_came.notify_all();
                one_came.wait_while_until(&mut count, |count| *count > 0, give_up);
                *count
            })
        });
        assert_eq!(join_all(calls).await, [Some(0); 100]);
    }

    #[tokio::test]
    async fn a_panic_costs_no_turn() {
        let (workers, ada, stop) = (Workers::default(), ada(), CancellationToken::new());
        let calls = (0..200).map(|_| {
            workers.run(&ada, &stop, true, || {
                std::panic::resume_unwind(Box::new(()))
            })
        });
        let answers = timeout(PATIENCE, join_all(calls)).await;
        assert_eq!(answers.unwrap(), [None::<()>; 200]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_thread_that_the_system_refuses_costs_no_turn() {
        let (workers, ada, stop) = (Workers::default(), ada(), CancellationToken::new());
        let answer_with_stacks_of = |bytes| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_time().thread_stack_size(bytes).build();
            let call = async { timeout(PATIENCE, workers.run(&ada, &stop, false, || 7)).await };
            runtime.unwrap().block_on(call).unwrap()
        };
        assert!((0..200).all(|_| answer_with_stacks_of(1 << 60).is_none()));
        assert_eq!(answer_with_stacks_of(1 << 20), Some(7));
    }

    #[tokio::test]
    async fn a_stopped_call_gets_past_those_that_hang_even_if_nobody_waits_for_it() {
        let (workers, ada) = (Workers::default(), ada());
        let (go_on, stop) = (CancellationToken::new(), CancellationToken::new());
        let disk = Arc::new(Mutex::new(()));
        let stuck = disk.lock();
        for _ in 0..200 {
            let disk = Arc::clone(&disk);
            let hangs = workers.run(&ada, &go_on, false, move || drop(disk.lock()));
            assert!(hangs.now_or_never().is_none());
        }
        stop.cancel();
        let (record, recorded) = mpsc::channel();
        for _ in 0..100 {
            let record = record.clone();
            let stopped = workers.run(&ada, &stop, false, move || record.send(()));
            let _ = stopped.now_or_never();
        }
        assert!((0..100).all(|_| recorded.recv_timeout(PATIENCE).is_ok()));
        drop(stuck);
    }
}
