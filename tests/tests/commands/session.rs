//! What a contained command can reach beyond files, each beside a control with containment off.

use std::{
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::FileTypeExt,
            net::{SocketAddr, UnixDatagram, UnixListener},
        },
    },
    path::PathBuf,
};

use deskhand_tests::{Desk, Machine, text};

use crate::{PYTHON, Rig, assert_mentions};

fn python(code: &str) -> String {
    format!("{PYTHON} -c \"from socket import *; {code}\"")
}

fn connect(address: &str) -> String {
    python(&format!("socket(AF_UNIX).connect('{address}')"))
}

fn connect_to_port(server: &TcpListener) -> String {
    let port = server.local_addr().unwrap().port();
    python(&format!("create_connection(('127.0.0.1', {port}))"))
}

#[test]
fn the_network_is_closed_until_it_is_allowed() {
    let rig = Rig::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = connect_to_port(&server);
    assert_mentions(rig.refuses(&script), "`network: true`");
    rig.succeeds(&python(
        "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())",
    ));
    for containment in ["network", "off"] {
        rig.sandbox(containment);
        rig.succeeds(&script);
    }
}

fn control_socket(desk: &Desk) -> PathBuf {
    let folders = [desk.state(), desk.root().join("run")];
    let entries = folders.iter().flat_map(|f| f.read_dir().unwrap()).flatten();
    let mut sockets = entries.filter(|entry| entry.file_type().unwrap().is_socket());
    sockets
        .find(|socket| socket.file_name() != "bus")
        .unwrap()
        .path()
}

fn check_session_is_out_of_reach(rig: &Rig) {
    let desk = &rig.desk;
    // Sharing the folder that holds them all must not open them.
    desk.share(&rig.agent, text(desk.root()));
    let (display, bus) = (
        desk.env("DISPLAY").unwrap(),
        desk.env("DBUS_SESSION_BUS_ADDRESS").unwrap(),
    );
    let x11 = format!("/tmp/.X11-unix/X{}", &display[1..]);
    let name = format!("deskhand-test-{}", rand::random::<u64>());
    let _datagrams =
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let agent_socket = desk.folder("work/keys").join("agent.sock");
    let _agent = UnixListener::bind(&agent_socket).unwrap();
    let scripts = [
        format!("DISPLAY={display} xdotool getmouselocation"),
        connect(&x11),
        connect(&format!(r"\\0{x11}")),
        python(&format!(
            r"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', '\\0{name}')"
        )),
        format!(
            "dbus-send --bus={bus} --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId"
        ),
        connect(text(&control_socket(desk))),
        format!("DESKHAND_HOME={} deskhand status", text(&desk.state())),
        connect(text(&agent_socket)),
        "mv keys moved".into(),
    ];
    rig.only_uncontained(&["contained", "network"], &scripts);

    rig.sandbox("network");
    rig.succeeds(&connect_to_port(&TcpListener::bind("127.0.0.1:0").unwrap()));
    rig.succeeds(&python("socketpair()"));
}

fn desktop() -> Machine {
    let machine = Machine::new().with_xvfb(&["-screen", "0", "320x200x24"]);
    machine.with_bus()
}

#[test]
fn the_display_bus_and_control_socket_are_out_of_reach_even_with_the_network() {
    check_session_is_out_of_reach(&Rig::on(desktop()));
}

/// Starts Deskhand on what looks like a kernel without Landlock: call 444 gives ENOSYS.
const OLD_KERNEL: &str = "
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50026), (0x06, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack('HP', len(steps), ctypes.addressof(code))) == 0
os.execvp('deskhand', ['deskhand', 'up'])
";

#[test]
fn they_are_out_of_reach_on_a_kernel_without_landlock_too() {
    let machine = desktop();
    machine.program("deskhand");
    let launcher = machine.root().join("bin/old-kernel");
    machine.write_program(launcher, &format!("#!{PYTHON}{OLD_KERNEL}"));
    let rig = Rig::at(Desk::launch(machine, &["old-kernel"]));
    check_session_is_out_of_reach(&rig);
    rig.refuses(&python("socket(AF_UNIX)"));
}

#[test]
fn other_processes_cannot_be_signalled_or_read() {
    let rig = Rig::new();
    // A high number, which no process inside the sandbox has.
    let other = rig.desk.spawn(rig.desk.command("sleep").arg("300"));
    let scripts = [
        format!("kill -0 {}", other.id()),
        format!("cat /proc/{}/environ", other.id()),
    ];
    assert_eq!(
        rig.succeeds("grep CapEff /proc/self/status"),
        "CapEff:\t0000000000000000\n"
    );
    rig.only_uncontained(&["contained", "network"], &scripts);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_kernel_keyring_and_io_uring_are_refused_under_any_number() {
    const X32: i64 = 0x4000_0000;
    let (keyctl, add_key, request_key, io_uring_setup) = (250, 248, 249, 425);
    let calls = [keyctl, add_key, request_key, io_uring_setup];
    let rig = Rig::new();
    let error_of = |call: i64| {
        let code = format!(
            "import ctypes, errno; ctypes.CDLL(None, use_errno=True).syscall({call}, -1, 0, 0, 0, 0); print(errno.errorcode[ctypes.get_errno()])"
        );
        rig.succeeds(&python(&code)).trim().to_owned()
    };
    for containment in ["contained", "network"] {
        rig.sandbox(containment);
        for call in calls.into_iter().chain(calls.map(|call| call | X32)) {
            assert_eq!(error_of(call), "EPERM", "{call:x}");
        }
        assert_eq!(error_of(-1), "ENOSYS");
    }
    rig.sandbox("off");
    assert_ne!(error_of(keyctl), "EPERM");
    assert_ne!(error_of(keyctl | X32), "EPERM");
}
