//! From an action's name and JSON arguments to the function that performs it.

use std::sync::LazyLock;

use deskhand_protocol::{
    Action, ActionError, ErrorCode, Object, Output, Preview,
    actions::fs_read::Entry,
    catalog::{Demand, Spec},
};
use serde_json::Value;

use crate::Task;

/// How an action is carried out. Both methods run on a thread that may block.
pub trait Perform: Action {
    /// Whether `perform` starts while the call's entry is still on its way to the disk. It must then
    /// call [`Task::wait_for_record`] before it changes anything.
    const PLANS_AHEAD: bool = false;

    /// Does the work. Once `task.stop` fires it cleans up and returns promptly.
    fn perform(&self, task: &Task) -> Result<Self::Output, ActionError>;

    /// Says what `perform` would do, and fails where it would be refused. Changes nothing.
    /// Used for approvals and dry runs, so the same call in the same state gives the same preview.
    fn preview(&self, _task: &Task) -> Result<Preview, ActionError> {
        Ok(Preview::default())
    }

    /// Takes out the part of an output that can be too large to copy.
    fn take_bulk(_output: &mut Self::Output) -> Option<Bulk> {
        None
    }
}

pub enum Bulk {
    /// With the name of its field.
    Text(&'static str, String),
    Entries(Vec<Entry>),
}

/// A parsed action of any type.
pub trait Prepared: Send + Sync {
    fn subject(&self) -> String;
    fn preview(&self, task: &Task) -> Result<Preview, ActionError>;
    fn perform(&self, task: &Task) -> Result<Output, ActionError>;
}

struct Parsed<A>(A);

impl<A: Perform> Prepared for Parsed<A> {
    fn subject(&self) -> String {
        self.0.subject()
    }

    fn preview(&self, task: &Task) -> Result<Preview, ActionError> {
        self.0.preview(task)
    }

    fn perform(&self, task: &Task) -> Result<Output, ActionError> {
        let unsendable = |cause: String| {
            ErrorCode::Failed.because(format!(
                "The action ran, but its result cannot be sent: {cause}."
            ))
        };
        if !A::PLANS_AHEAD {
            task.wait_for_record()?;
        }
        let mut output = self.0.perform(task)?;
        let bulk = A::take_bulk(&mut output);
        let mut sent = match serde_json::to_value(output) {
            Ok(Value::Object(fields)) => Output::from(fields),
            Ok(_) => return Err(unsendable("it is not an object".into())),
            Err(error) => return Err(unsendable(error.to_string())),
        };
        match bulk {
            Some(Bulk::Text(name, text)) => sent.set(name, text),
            Some(Bulk::Entries(entries)) => sent.set_entries(entries),
            None => {}
        }
        Ok(sent)
    }
}

type Preparation = Result<(Box<dyn Prepared>, Demand), ActionError>;
type Parser = (&'static str, fn(&Object) -> Preparation);

fn parser<A: Perform>() -> Parser {
    (A::NAME, |arguments| {
        let (action, demand) = Demand::parse::<A>(arguments)?;
        Ok((Box::new(Parsed(action)), demand))
    })
}

macro_rules! parsers {
    ($($action:ty),*) => { Vec::<Parser>::from([$(parser::<$action>()),*]) };
}

/// Built from the registry's own list, so an action without a `Perform` does not compile.
static PARSERS: LazyLock<Vec<Parser>> = LazyLock::new(|| deskhand_protocol::every_action!(parsers));

pub fn prepare(spec: &Spec, arguments: &Object) -> Preparation {
    let parser = PARSERS.iter().find(|(name, _)| *name == spec.name);
    parser.expect("specs and parsers come from one list").1(arguments)
}
