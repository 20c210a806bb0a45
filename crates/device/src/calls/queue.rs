//! Which permitted call gets a thread next.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use crate::settings::AgentKey;

/// Each running call holds a thread. Further calls queue, so one agent cannot take them all.
const RUNNING_PER_AGENT: usize = 128;
/// Leaves some of tokio's 512 blocking threads free for Pause and Stop.
const RUNNING_IN_ALL: usize = 384;
/// A call that is stopped while it waits needs a thread only to be recorded.
const STOPPED_AT_ONCE: usize = 16;
/// A call that has run for longer is slow.
const QUICK: Duration = Duration::from_millis(20);

pub struct Queue<Call> {
    /// Only those that hold a call. `None` is for calls that were stopped while they waited.
    lanes: HashMap<Option<AgentKey>, Lane<Call>>,
    last_ticket: u64,
    quick_per_agent: usize,
}

struct Lane<Call> {
    waiting: BTreeMap<u64, Call>,
    /// When each running call started, oldest first.
    running: Vec<Instant>,
}

/// A call's place in the queue.
pub struct Ticket {
    lane: Option<AgentKey>,
    number: u64,
}

/// Held while a call runs.
#[derive(Clone)]
#[must_use]
pub struct Turn {
    lane: Option<AgentKey>,
    started: Instant,
}

impl<Call> Default for Lane<Call> {
    fn default() -> Self {
        Self {
            waiting: BTreeMap::new(),
            running: Vec::new(),
        }
    }
}

impl<Call> Queue<Call> {
    pub fn new(cores: usize) -> Self {
        Self {
            lanes: HashMap::new(),
            last_ticket: 0,
            // With many more, quick calls wait so long for a core that they pass for slow ones.
            quick_per_agent: (2 * cores).clamp(4, 16),
        }
    }

    pub fn add(&mut self, agent: &AgentKey, call: Call) -> Ticket {
        self.last_ticket += 1;
        let (lane, number) = (Some(agent.clone()), self.last_ticket);
        let waiting = &mut self.lanes.entry(lane.clone()).or_default().waiting;
        waiting.insert(number, call);
        Ticket { lane, number }
    }

    /// If the call still waits, it no longer does so for any that was not stopped.
    pub fn stop(&mut self, Ticket { lane, number }: Ticket) {
        if let Some(call) = self.change(&lane, |lane| lane.waiting.remove(&number)) {
            let stopped = self.lanes.entry(None).or_default();
            stopped.waiting.insert(number, call);
        }
    }

    /// The oldest call of the agent that runs fewest, of those that may start. `now` must never go back.
    pub fn next(&mut self, now: Instant) -> Option<(Turn, Call)> {
        let ready = self.with_threads_to_spare();
        let ready = ready.filter(|(key, lane)| key.is_none() || !self.is_crowded(lane, now));
        let (key, _) =
            ready.min_by_key(|(_, lane)| (lane.running.len(), lane.waiting.keys().next()))?;
        let turn = Turn {
            lane: key.clone(),
            started: now,
        };
        let lane = self.lanes.get_mut(&turn.lane)?;
        let (_, call) = lane.waiting.pop_first()?;
        lane.running.push(now);
        Some((turn, call))
    }

    pub fn end(&mut self, Turn { lane, started }: Turn) {
        self.change(&lane, |lane| {
            let at = lane.running.binary_search(&started).ok()?;
            Some(lane.running.remove(at))
        });
    }

    /// Whether time alone would let a waiting call start.
    pub fn waits_for_time(&self) -> bool {
        self.with_threads_to_spare().next().is_some()
    }

    /// The lanes where a call waits, and not because of a limit on threads.
    fn with_threads_to_spare(&self) -> impl Iterator<Item = (&Option<AgentKey>, &Lane<Call>)> {
        let of_agents = self.lanes.iter().filter(|(key, _)| key.is_some());
        let in_all: usize = of_agents.map(|(_, lane)| lane.running.len()).sum();
        let backlogs = self.lanes.iter().filter(|it| !it.1.waiting.is_empty());
        backlogs.filter(move |(key, lane)| match key {
            Some(_) => lane.running.len() < RUNNING_PER_AGENT && in_all < RUNNING_IN_ALL,
            None => lane.running.len() < STOPPED_AT_ONCE,
        })
    }

    /// A burst of quick calls is done sooner by a few threads than by one each, in far less memory.
    /// Each call that turns out slow makes room for two, so a burst of those is soon under way.
    fn is_crowded(&self, lane: &Lane<Call>, now: Instant) -> bool {
        let slow = lane.running.partition_point(|it| *it + QUICK <= now);
        lane.running.len() - slow >= slow.max(self.quick_per_agent)
    }

    fn change<T>(
        &mut self,
        key: &Option<AgentKey>,
        change: impl FnOnce(&mut Lane<Call>) -> Option<T>,
    ) -> Option<T> {
        let lane = self.lanes.get_mut(key)?;
        let changed = change(lane);
        if lane.waiting.is_empty() && lane.running.is_empty() {
            self.lanes.remove(key);
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use deskhand_protocol::AgentId;

    use super::*;

    /// Each call is its agent's name.
    struct Calls {
        queue: Queue<&'static str>,
        now: Instant,
    }

    impl Calls {
        fn on(cores: usize) -> Self {
            Self {
                queue: Queue::new(cores),
                now: Instant::now(),
            }
        }

        fn add(&mut self, name: &'static str, count: usize) -> Vec<Ticket> {
            let agent = AgentKey::new("relay", &AgentId(name.into()));
            (0..count).map(|_| self.queue.add(&agent, name)).collect()
        }

        fn start(&mut self) -> Vec<(Turn, &'static str)> {
            iter::from_fn(|| self.queue.next(self.now)).collect()
        }

        /// Lets time pass for as long as that starts any.
        fn start_slow(&mut self) -> Vec<(Turn, &'static str)> {
            let mut started = self.start();
            while self.queue.waits_for_time() {
                self.now += QUICK;
                started.extend(self.start());
            }
            started
        }

        fn end_one(&mut self, running: &mut Vec<(Turn, &str)>) {
            self.queue.end(running.remove(0).0);
        }
    }

    fn names(started: Vec<(Turn, &str)>) -> Vec<&str> {
        started.into_iter().map(|(_, name)| name).collect()
    }

    #[test]
    fn a_burst_of_quick_calls_runs_a_few_at_a_time_however_long_it_lasts() {
        for (cores, at_once) in [(1, 4), (2, 4), (6, 12), (64, 16)] {
            let mut calls = Calls::on(cores);
            calls.add("ada", 256);
            let (mut running, mut ended) = (calls.start(), 0);
            while !running.is_empty() {
                assert_eq!(running.len(), at_once.min(256 - ended));
                calls.now += Duration::from_millis(1);
                calls.end_one(&mut running);
                ended += 1;
                running.extend(calls.start());
            }
            assert_eq!(ended, 256);
            assert!(calls.queue.lanes.is_empty());
        }
    }

    #[test]
    fn each_call_that_turns_out_slow_makes_room_for_two() {
        let mut calls = Calls::on(2);
        calls.add("ada", 256);
        let steps = [(); 7].map(|()| {
            let started = calls.start().len();
            calls.now += QUICK;
            (started, calls.queue.waits_for_time())
        });
        assert_eq!(steps.map(|it| it.0), [4, 4, 8, 16, 32, 64, 0]);
        assert_eq!(steps.iter().position(|it| !it.1), Some(5));
    }

    #[test]
    fn calls_in_a_row_wait_neither_for_one_that_goes_on_nor_for_another_agent() {
        let mut calls = Calls::on(2);
        calls.add("ada", 1);
        calls.add("bob", 100);
        let _go_on = calls.start();
        for _ in 0..40 {
            calls.add("ada", 1);
            let (turn, name) = calls.start().pop().unwrap();
            assert_eq!(name, "ada");
            calls.queue.end(turn);
        }
    }

    #[test]
    fn a_thread_that_comes_free_goes_to_the_agent_that_has_fewest() {
        let mut calls = Calls::on(2);
        calls.add("ada", RUNNING_PER_AGENT + 1);
        let mut adas = calls.start_slow();
        assert_eq!(adas.len(), RUNNING_PER_AGENT);
        calls.add("bob", RUNNING_PER_AGENT);
        calls.add("cat", RUNNING_PER_AGENT);
        assert_eq!(adas.len() + calls.start_slow().len(), RUNNING_IN_ALL);

        calls.add("dan", 1);
        calls.add("ada", 1);
        assert!(calls.start_slow().is_empty());
        for next in ["dan", "ada", "ada"] {
            calls.end_one(&mut adas);
            assert_eq!(names(calls.start()), [next]);
        }
    }

    #[test]
    fn calls_stopped_in_the_queue_get_few_threads_but_wait_for_no_running_call() {
        let mut calls = Calls::on(2);
        let [of_running, ..] = ["ada", "bob", "cat"].map(|it| calls.add(it, RUNNING_PER_AGENT));
        let _running = calls.start_slow();
        of_running.into_iter().for_each(|it| calls.queue.stop(it));
        assert!(calls.start().is_empty());

        let waiting = calls.add("dan", 100);
        waiting.into_iter().for_each(|it| calls.queue.stop(it));
        let mut being_recorded = calls.start();
        assert_eq!(being_recorded.len(), STOPPED_AT_ONCE);
        calls.end_one(&mut being_recorded);
        assert_eq!(names(calls.start()), ["dan"]);
    }
}
