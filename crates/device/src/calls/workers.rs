//! Handing a call to a thread that may block, and waiting for it.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
    time::{Duration, Instant},
};

use tokio::task::{JoinError, spawn_blocking};

/// Work that has not begun by now is probably waiting for this very core.
const BEGUN_WITHIN: Duration = Duration::from_micros(25);
/// A small read takes about half of this.
const DONE_WITHIN: Duration = Duration::from_micros(150);

/// If `work` may be quick, this thread stays awake for a moment, since waking it again would take
/// a tenth of the call's time. Its other tasks go on meanwhile.
pub async fn run<T: Send + 'static>(
    may_be_quick: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    if !may_be_quick {
        return spawn_blocking(work).await;
    }
    let has_begun = Arc::new(AtomicBool::new(false));
    let worker = spawn_blocking({
        let has_begun = Arc::clone(&has_begun);
        move || {
            has_begun.store(true, Relaxed);
            work()
        }
    });
    let handed_over = Instant::now();
    // Not `yield_now`: that parks the thread, which then has to be woken all the same.
    poll_fn(|context| {
        let patience = match has_begun.load(Relaxed) {
            true => DONE_WITHIN,
            false => BEGUN_WITHIN,
        };
        if worker.is_finished() || handed_over.elapsed() > patience {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    worker.await
}
