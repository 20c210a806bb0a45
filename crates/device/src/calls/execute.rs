//! Records a permitted call, asks the user where needed, performs it and records how it ended.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use deskhand_host::{Task, os};
use deskhand_protocol::{ActionError, ActivityId, ErrorCode, Object, Output};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    Answer, digest,
    gate::{Admitted, Permit},
    ledger::{Cause, id_reused},
};
use crate::{
    approvals::{Question, Verdict},
    control::{Decision, Outcome},
    device::Device,
    record::{Begun, Ending, NewEntry},
};

/// The most time set aside for the action itself when a call waits for approval.
const TIME_TO_RUN: Duration = Duration::from_secs(5);

pub fn crashed() -> ActionError {
    ErrorCode::Failed.because(
        "Deskhand hit a fault of its own while running this action. It may have partly run: check before trying again.",
    )
}

pub fn execute(device: &Arc<Device>, permit: Permit) -> Answer {
    let changes = permit.changes();
    let call = permit.redeem();
    let flight = &call.flight;
    let entry = NewEntry {
        call: &flight.call,
        call_id: &flight.call_id,
    };
    let digest = (!call.dry_run).then_some(&flight.digest[..]);
    let id = match device.record.begin(&entry, digest, changes) {
        Ok(Begun::Now(id)) => id,
        Ok(Begun::Before(id)) => {
            flight.recorded_as(id);
            return replay(device, id);
        }
        Ok(Begun::Differently) => {
            return Answer {
                activity: device.record.refuse(&entry, &id_reused()),
                outcome: Err(id_reused()),
            };
        }
        Err(error) => return error.into(),
    };
    if changes {
        device.record.begin_sync();
    }
    let to_sync = changes.then(|| Arc::clone(device));
    let recorded = move || to_sync.map_or(Ok(()), |device| device.record.sync());
    flight.recorded_as(id);
    // Only now is it listed as running, and a view made on the record's notice may have come first.
    device.notify();

    let mut run = Run {
        device,
        call: &call,
        task: Task::new(
            Arc::clone(&device.host),
            call.scope.clone(),
            id,
            flight.stop.clone(),
            recorded,
        ),
        decision: Decision::Granted,
        started: false,
    };
    let began = os::now();
    let outcome =
        catch_unwind(AssertUnwindSafe(|| run.perform())).unwrap_or_else(|_| Err(crashed()));
    let outcome = outcome
        .map_err(|error| flight.explain(error))
        .map(|mut result| {
            result.set("activityId", id.to_string());
            if call.spec.untrusted && !call.dry_run {
                result.set("untrusted", true);
            }
            result
        });
    let ending = run.ending(outcome.as_ref().err(), os::now() - began);
    device.record.end(id, &ending);
    device.held.hold(&flight.agent, id, &outcome);
    run.tidy_up(outcome.as_ref().err());
    Answer {
        activity: Some(id),
        outcome,
    }
}

struct Run<'a> {
    device: &'a Arc<Device>,
    call: &'a Admitted,
    task: Task,
    decision: Decision,
    /// Whether the action may have done anything.
    started: bool,
}

impl Run<'_> {
    fn perform(&mut self) -> Result<Output, ActionError> {
        // A call can leave the queue before its timer has had a turn.
        if os::now() >= self.call.flight.deadline {
            self.call.flight.halt(Cause::Timeout);
        }
        self.task.check_stop()?;
        if self.call.dry_run {
            return self.dry_run().map(Output::from);
        }
        if self.call.asks {
            self.obtain_approval()?;
        }
        self.started = true;
        match self.call.action.perform(&self.task) {
            Err(error)
                if error.code == ErrorCode::ApprovalRequired && self.task.approved.is_none() =>
            {
                self.started = false;
                self.task.take_notes();
                self.obtain_approval()?;
                self.started = true;
                self.call.action.perform(&self.task)
            }
            outcome => outcome,
        }
    }

    fn dry_run(&self) -> Result<Object, ActionError> {
        self.task.note("Dry run", "checked, not run");
        let settled = self.is_settled(&self.question()?);
        Ok(Object::from_iter([
            ("dryRun".into(), true.into()),
            ("needsApproval".into(), (!settled).into()),
        ]))
    }

    fn question(&self) -> Result<Question, ActionError> {
        let flight = &self.call.flight;
        let preview = self.call.action.preview(&self.task)?;
        Ok(Question {
            agent: flight.agent.clone(),
            needs: flight.needs,
            fingerprint: digest::of_question(&flight.digest, &preview),
            call: flight.call.clone(),
            preview,
            reason: self.call.reason.clone(),
        })
    }

    fn is_settled(&self, question: &Question) -> bool {
        question.is_settled(&self.device.policy.lock(), Timestamp::now())
    }

    /// Returns once the user has agreed to the call as it would run now.
    fn obtain_approval(&mut self) -> Result<(), ActionError> {
        let (record, id) = (&self.device.record, self.task.activity);
        let left = self.call.flight.deadline.saturating_sub(os::now());
        let give_up = self.call.flight.deadline - (left / 5).min(TIME_TO_RUN);
        let mut agreed = None;
        let question = loop {
            // Made afresh after a yes too: the file or program may have changed during the wait.
            let question = self.question()?;
            self.task.check_stop()?;
            if agreed.as_ref() == Some(&question.fingerprint) || self.is_settled(&question) {
                break question;
            }
            self.decision = Decision::Unanswered;
            self.call.flight.hold_back(true);
            record.mark(id, Outcome::Waiting, self.decision)?;
            match self.ask(&question, give_up)? {
                Verdict::Yes => agreed = Some(question.fingerprint),
                Verdict::Moot => {}
                Verdict::No => {
                    self.decision = Decision::Denied;
                    return Err(ErrorCode::ApprovalDenied.because(
                        "The user said no to this call, so nothing ran. Do not try it again or another way; ask the user what they would like.",
                    ));
                }
            }
        };
        self.task.approved = question.is_forced().then_some(question.preview);
        self.decision = Decision::Approved;
        self.call.flight.hold_back(false);
        record.mark(id, Outcome::Running, self.decision)
    }

    fn ask(&self, question: &Question, give_up: Duration) -> Result<Verdict, ActionError> {
        let request = self.device.approvals.ask(question, Timestamp::now())?;
        self.device.notify();
        let patience = give_up.saturating_sub(os::now());
        let waited = self
            .task
            .wait(async { timeout(patience, request.verdict()).await });
        if waited.is_err() && self.call.flight.cause() != Some(Cause::Timeout) {
            request.abandon();
        }
        waited?.map_err(|_| {
            let concern = question.preview.concern.as_ref().map(|it| &*it.message);
            let why = concern.unwrap_or("The user has chosen to approve each use.");
            ErrorCode::ApprovalRequired.because(format!(
                "{why} The user has not answered yet, so nothing ran. Ask them to approve it in Deskhand within ten minutes, then repeat exactly this call."
            ))
        })
    }

    fn ending<'e>(&self, error: Option<&'e ActionError>, took: Duration) -> Ending<'e> {
        use ErrorCode::{
            ApprovalRequired, Cancelled, RateLimited, RecordFailed, RootDenied, Timeout,
        };
        let outcome = match error.map(|error| error.code) {
            None => Outcome::Done,
            Some(_) if !self.started => Outcome::Refused,
            // Actions give these only before they change anything.
            Some(RootDenied | ApprovalRequired | RateLimited | RecordFailed) => Outcome::Refused,
            Some(Timeout | Cancelled) if !self.task.may_have_changed() => Outcome::Refused,
            Some(Timeout | Cancelled) => Outcome::Stopped,
            Some(_) => Outcome::Failed,
        };
        let decision = match (outcome, self.decision) {
            (Outcome::Refused, Decision::Granted) => Decision::Refused,
            (_, decision) => decision,
        };
        Ending {
            outcome,
            decision,
            error,
            took,
            notes: self.task.take_notes(),
        }
    }

    fn tidy_up(&self, error: Option<&ActionError>) {
        let flight = &self.call.flight;
        // A job that started just as its grant went would outlive the clean-up that missed it.
        if matches!(
            flight.cause(),
            Some(Cause::Revoked | Cause::Paused | Cause::Quit)
        ) {
            let authority = self
                .device
                .policy
                .lock()
                .authority(&flight.agent, Timestamp::now());
            let lost = flight.needs - authority.usable;
            self.device.host.release(&flight.agent.owner(), lost);
        }
        if error.is_some_and(|error| error.code == ErrorCode::Unavailable) {
            let (device, needs) = (Arc::clone(self.device), flight.needs);
            tokio::spawn(async move { device.refresh(needs).await });
        }
    }
}

/// The answer to a call that was made before.
pub fn replay(device: &Device, id: ActivityId) -> Answer {
    let outcome = device.held.get(id).unwrap_or_else(|| status_of(device, id));
    Answer {
        activity: Some(id),
        outcome,
    }
}

/// How a call ended, from the record alone.
pub fn status_of(device: &Device, id: ActivityId) -> Result<Output, ActionError> {
    let entry = device.record.first_call(id)?;
    match (entry.outcome, entry.error_code) {
        (Outcome::Done, _) => Ok(Object::from_iter([
            ("activityId".into(), id.to_string().into()),
            ("repeated".into(), true.into()),
            ("note".into(), "This call already succeeded and did not run again. Its result is no longer held.".into()),
        ]).into()),
        (_, Some(code)) => Err(code.because(format!("This call was made before, and did not run again. {}", code.meaning()))),
        (_, None) => Err(ErrorCode::Interrupted.because(
            "Deskhand ended while this call ran, so it may have partly happened. It did not run again. Check the state before repeating it under a new id.",
        )),
    }
}
