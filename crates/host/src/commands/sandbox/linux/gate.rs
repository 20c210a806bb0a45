//! Holds bubblewrap back. It builds nothing until the pipe that brings its options has closed.
//!
//! That also happens when the keeper is killed. With no options the root is empty, so there is no
//! program to run. With only some, the first names a seccomp filter that stays empty until all are
//! sent, and the kernel's refusal of it ends the sandbox.

use std::{
    fs::File,
    io::{self, PipeWriter, Write},
    os::{fd::AsRawFd, unix::fs::FileExt},
    process::Command,
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    pipe::fcntl_setpipe_size,
};

use super::options::{Options, memory_file};

pub struct Gate {
    pub options: Options,
    inlet: PipeWriter,
    filter: File,
}

impl Gate {
    /// The next argument for `bubblewrap` is the program to run.
    pub fn new(bubblewrap: &mut Command) -> io::Result<Self> {
        let ((outlet, inlet), filter) = (io::pipe()?, memory_file(&[])?);
        let mut options = Options::default();
        fcntl_setfd(&outlet, FdFlags::empty())?;
        bubblewrap.args(["--args", &options.inherit(outlet), "--"]);
        options.add("--seccomp", &[filter.as_raw_fd().to_string().as_ref()]);
        Ok(Self {
            options,
            inlet,
            filter,
        })
    }

    /// Call this once bubblewrap has started.
    pub fn open(mut self, filter: &[u8]) -> io::Result<()> {
        // With our copy of the outlet open, a write would wait for ever if bubblewrap has ended.
        let text = self.options.into_text();
        // Sent in one piece, no path can be cut short.
        let _ = fcntl_setpipe_size(&self.inlet, text.len());
        self.inlet.write_all(&text)?;
        self.filter.write_all_at(filter, 0)
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Child, Stdio};

    use super::{
        super::{ISOLATE, filters},
        *,
    };

    fn waiting_echo() -> (Gate, Child) {
        let mut command = Command::new("bwrap");
        let mut gate = Gate::new(&mut command).unwrap();
        ISOLATE.iter().for_each(|word| gate.options.add(word, &[]));
        gate.options.add("--ro-bind", &["/".as_ref(), "/".as_ref()]);
        gate.options.add("--tmpfs", &["/tmp".as_ref()]);
        command.args(["/bin/echo", "ran"]).stderr(Stdio::null());
        (gate, command.stdout(Stdio::piped()).spawn().unwrap())
    }

    #[test]
    fn nothing_runs_wherever_the_options_break_off() {
        let (gate, child) = waiting_echo();
        let filter = filters::system_calls(false, false).unwrap();
        gate.open(&filter).unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, b"ran\n");

        for length in 0.. {
            let (mut gate, child) = waiting_echo();
            let text = gate.options.into_text();
            gate.inlet
                .write_all(&text[..length.min(text.len())])
                .unwrap();
            drop(gate.inlet);
            let output = child.wait_with_output().unwrap();
            assert!(
                !output.status.success() && output.stdout.is_empty(),
                "{length}"
            );
            if length >= text.len() {
                break;
            }
        }
    }

    #[test]
    fn options_larger_than_the_pipe_do_not_wait_for_a_bubblewrap_that_has_ended() {
        let (mut gate, mut child) = waiting_echo();
        child.kill().unwrap();
        child.wait().unwrap();
        gate.options.add("--chdir", &["/".repeat(2 << 20).as_ref()]);
        let error = gate.open(&[]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
    }
}
