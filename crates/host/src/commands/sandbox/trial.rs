//! Seeing that a sandbox works.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const TRIAL_LIMIT: Duration = Duration::from_secs(10);

/// Runs a trial command, and returns what it said where it fails.
pub(super) fn try_out(command: &mut Command) -> Result<(), String> {
    let command = command.env_clear().stdout(Stdio::null());
    let mut child = command
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| error.to_string())?;
    let began = Instant::now();
    while let Ok(None) = child.try_wait() {
        if began.elapsed() > TRIAL_LIMIT {
            let _ = child.kill().and_then(|()| child.wait());
            return Err("it gave no answer".into());
        }
        thread::sleep(Duration::from_millis(1));
    }
    match child.wait_with_output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into()),
        Err(error) => Err(error.to_string()),
    }
}
