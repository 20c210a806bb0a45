//! Outcomes kept for a while, in case their call is repeated.

use std::{collections::VecDeque, time::Duration};

use deskhand_host::os;
use deskhand_protocol::{ActionError, ActivityId, Output};
use deskhand_relay::json;
use parking_lot::Mutex;

use crate::settings::{AgentKey, LOCAL};

type Outcome = Result<Output, ActionError>;

const HOLD_FOR: Duration = Duration::from_secs(120);
const MOST_RESULTS: usize = 2_048;

pub struct HeldResults {
    /// A link to the embedded relay never drops, so little is worth copying for it.
    local: Shelf,
    remote: Shelf,
}

impl Default for HeldResults {
    fn default() -> Self {
        Self {
            local: Shelf::new(16 << 10, 1 << 20),
            remote: Shelf::new(16 << 20, 16 << 20),
        }
    }
}

impl HeldResults {
    /// Keeps a copy of an outcome, unless it is too large.
    pub fn hold(&self, agent: &AgentKey, id: ActivityId, outcome: &Outcome) {
        match agent.relay == LOCAL {
            true => self.local.put(id, outcome),
            false => self.remote.put(id, outcome),
        }
    }

    pub fn get(&self, id: ActivityId) -> Option<Outcome> {
        self.local.get(id).or_else(|| self.remote.get(id))
    }

    pub fn forget_old(&self) {
        let now = os::now();
        for shelf in [&self.local, &self.remote] {
            let is_old = |_: &Queue, oldest: &Held| oldest.since + HOLD_FOR < now;
            shelf.queue.lock().drop_while(is_old);
        }
    }
}

struct Shelf {
    bytes_each: usize,
    bytes_in_all: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    results: VecDeque<Held>,
    bytes: usize,
}

struct Held {
    id: ActivityId,
    since: Duration,
    json: Vec<u8>,
}

impl Queue {
    fn drop_while(&mut self, excess: impl Fn(&Self, &Held) -> bool) {
        while self
            .results
            .front()
            .is_some_and(|oldest| excess(self, oldest))
        {
            self.bytes -= self.results.pop_front().map_or(0, |held| held.json.len());
        }
    }
}

impl Shelf {
    fn new(bytes_each: usize, bytes_in_all: usize) -> Self {
        Self {
            bytes_each,
            bytes_in_all,
            queue: Mutex::default(),
        }
    }

    fn put(&self, id: ActivityId, outcome: &Outcome) {
        let is_too_large = |bytes| bytes > self.bytes_each;
        // Most large results show it before they are written out.
        if outcome
            .as_ref()
            .is_ok_and(|it| is_too_large(it.least_bytes()))
        {
            return;
        }
        let json = json::text(outcome);
        if is_too_large(json.len()) {
            return;
        }
        let held = Held {
            id,
            since: os::now(),
            // The buffer has room to spare, which the limit does not count.
            json: json.as_bytes().to_vec(),
        };
        let mut queue = self.queue.lock();
        queue.bytes += held.json.len();
        queue.results.push_back(held);
        queue.drop_while(|queue, _| {
            queue.bytes > self.bytes_in_all || queue.results.len() > MOST_RESULTS
        });
    }

    fn get(&self, id: ActivityId) -> Option<Outcome> {
        let queue = self.queue.lock();
        let held = queue.results.iter().rev().find(|held| held.id == id)?;
        serde_json::from_slice(&held.json).ok()
    }
}
