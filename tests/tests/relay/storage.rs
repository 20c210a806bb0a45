//! Corrupt state and a full disk fail closed, say so, and lose nothing.

use std::{fs, io, path::PathBuf};

use deskhand_tests::{Desk, Machine, Relay, binary, eventually, eventually_some, json};

use crate::support::*;

/// A real 8 MiB file system at `folder`, which only this machine's `program` sees.
struct SmallDisk {
    filler: PathBuf,
}

impl SmallDisk {
    fn mount(machine: &mut Machine, folder: &std::path::Path, program: &str) -> Self {
        let folder = machine.folder(folder);
        let mut holder = machine.command("unshare");
        holder.args(["--user", "--map-root-user", "--mount", "sh", "-c"]);
        holder.arg(
            r#"mount -t tmpfs -o size=8m,mode=700 small "$0" && echo mounted && exec sleep 1000"#,
        );
        let holder = machine.start_service(holder.arg(&folder));
        holder.wait_until(|holder| holder.stdout().contains("mounted").then_some(()));
        let holder = holder.id();
        let wrapper = format!(
            "#!/bin/sh\nexec nsenter -t {holder} -U -m --preserve-credentials env -C \"$PWD\" '{}' \"$@\"\n",
            binary(program).display()
        );
        machine.write_program(machine.root().join("bin").join(program), &wrapper);
        let filler = format!("/proc/{holder}/root{}/filler", folder.display()).into();
        Self { filler }
    }

    fn fill(&self) {
        let mut filler = fs::File::create(&self.filler).unwrap();
        let error =
            io::copy(&mut io::Read::take(io::repeat(0), 16 << 20), &mut filler).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(&self.filler).unwrap();
    }
}

#[test]
fn a_relay_with_a_full_disk_refuses_calls_until_it_can_audit_them() {
    let mut machine = Machine::new();
    let disk = SmallDisk::mount(&mut machine, "data".as_ref(), "deskhand-relay");
    let Remote {
        desk, relay, agent, ..
    } = &Remote::on(Relay::on(machine, &[]));
    disk.fill();
    let mut served = 0;
    let failure = eventually_some("calls are refused", || {
        read(agent).inspect(|_| served += 1).err()
    });
    assert_eq!(failure.code, "DESKTOP_ROUTING_UNAVAILABLE");
    assert!(failure.message.contains("audit"), "{failure:?}");
    assert_eq!(relay.health(), 503);
    eventually("the log says so", || {
        relay.process.stderr().contains("disk is full")
    });
    let added = desk.try_cli(&["agent", "add", "bob", "--relay", "remote"]);
    assert!(
        !added.status.success() && added.stderr.contains("disk is full"),
        "{added:?}"
    );
    desk.cli(&["revoke", "ada", "shell"]);
    assert!(!agent.actions().contains(&"arinova.local.shell.run".into()));

    disk.free();
    eventually("calls work again", || read(agent).is_ok());
    eventually("every call that ran is audited", || {
        relay
            .audit()
            .iter()
            .filter(|row| row["status"] == "success")
            .count()
            == served + 1
    });
    desk.agent_on("remote", "bob", &[]);
}

#[test]
fn a_desktop_with_a_full_disk_runs_nothing_that_it_cannot_record() {
    let mut machine = Machine::new();
    let state = machine.state();
    let disk = SmallDisk::mount(&mut machine, &state, "deskhand");
    let (relay, desk) = (Relay::start(), Desk::on(machine));
    desk.pair(&relay, "olga", "remote");
    let (agent, work) = worker(&desk, "remote");
    let make = |name: &str| agent.call("fs.make_dir", json!({"path": name}));
    disk.fill();
    let mut attempt = 0;
    let failure = eventually_some("calls are refused", || {
        attempt += 1;
        make(&attempt.to_string()).err()
    });
    assert_eq!(failure.code, "LOCAL_RECORD_FAILED");
    assert!(!work.join(attempt.to_string()).exists());
    assert_eq!(desk.status()["problems"][0]["kind"], "record_unwritable");
    let mut served = 0;
    let failure = eventually_some("reads are refused", || {
        read(&agent).inspect(|_| served += 1).err()
    });
    assert_eq!(failure.code, "LOCAL_RECORD_FAILED");

    disk.free();
    eventually("calls work again", || make("after").is_ok());
    assert_eq!(desk.status()["problems"], json!([]));
    assert_works(&agent);
    let reads = desk.cli(&["activity", "--json", "--search", "a.txt"]);
    assert_eq!(reads.lines().count(), served + 1);
}

#[test]
fn corrupt_desktop_settings_grant_nothing_and_are_kept() {
    let mut desk = Desk::start();
    let (agent, _) = worker(&desk, "local");
    desk.process.stop();
    let path = desk.state().join("settings.json");
    let good = fs::read(&path).unwrap();
    let torn = &good[..good.len() / 2];
    fs::write(&path, torn).unwrap();
    desk.restart();
    assert_eq!(desk.status()["problems"][0]["kind"], "settings_unreadable");
    let attempt = desk
        .spawn(
            desk.cli_as(&agent)
                .args(["call", "fs.read_file", r#"{"path":"a.txt"}"#]),
        )
        .finish();
    assert!(!attempt.status.success(), "{attempt:?}");
    assert!(!desk.try_cli(&["enable", "fs_read"]).status.success());
    assert_eq!(fs::read(&path).unwrap(), torn);

    desk.process.stop();
    fs::write(&path, good).unwrap();
    desk.restart();
    eventually("calls work again", || read(&agent).is_ok());
}

#[test]
fn a_relay_refuses_corrupt_newer_or_emptied_data_and_leaves_it_as_it_is() {
    let mut remote = Remote::start();
    remote.relay.process.stop();
    let path = remote.relay.data().join("relay.db");
    let good = fs::read(&path).unwrap();
    let mut newer = good.clone();
    // SQLite keeps `user_version` here.
    newer[60..64].copy_from_slice(&99u32.to_be_bytes());
    let mut damaged = good.clone();
    damaged[4096..].fill(0xff);
    for (content, cause) in [
        (b"not a database".repeat(100), "relay.db"),
        (damaged, "relay.db"),
        (Vec::new(), "relay.db"),
        (newer, "Please update"),
    ] {
        fs::write(&path, &content).unwrap();
        let failed = remote.relay.try_cli(&["serve", "--listen", "127.0.0.1:0"]);
        assert!(
            !failed.status.success() && failed.stderr.contains(cause),
            "{failed:?}"
        );
        assert!(fs::read(&path).unwrap() == content);
    }
    fs::write(&path, good).unwrap();
    remote.relay.restart();
    eventually("calls work again", || read(&remote.agent).is_ok());
}
