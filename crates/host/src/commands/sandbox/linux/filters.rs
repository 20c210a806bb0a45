//! Closes what namespaces leave open.

use std::{
    collections::BTreeMap, io, mem::offset_of, os::unix::process::CommandExt, process::Command,
};

use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

const REFUSE: SeccompAction = SeccompAction::Errno(libc::EPERM as u32);

/// Abstract sockets, such as the display's, belong to the network namespace, so a command with
/// the network could reach them. False where the kernel, before 6.12, cannot set them apart.
#[allow(unsafe_code)]
pub fn scope_abstract_sockets(command: &mut Command) -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let scoped = ruleset.scope(Scope::AbstractUnixSocket);
    let Ok(ruleset) = scoped.and_then(Ruleset::create) else {
        return false;
    };
    let restrict = move || {
        let restricted = ruleset.try_clone()?.restrict_self();
        restricted.map(drop).map_err(io::Error::other)
    };
    // SAFETY: the keeper that forks has one thread, so its child may run any code.
    unsafe { command.pre_exec(restrict) };
    true
}

/// A seccomp program in the form that bubblewrap loads.
pub fn system_calls(network: bool, deny_unix_sockets: bool) -> io::Result<Vec<u8>> {
    let program = compile(network, deny_unix_sockets).map_err(io::Error::other)?;
    let first = cfg!(target_arch = "x86_64").then(refuse_x32);
    let instructions = first.iter().flatten().chain(&program).flat_map(|step| {
        [
            &step.code.to_ne_bytes()[..],
            &[step.jt, step.jf],
            &step.k.to_ne_bytes(),
        ]
        .concat()
    });
    Ok(instructions.collect())
}

/// x32 programs have a second number for each call, which passes for x86-64's. Listing those too
/// would double the time that the kernel takes to load the filter.
fn refuse_x32() -> [sock_filter; 4] {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
    const X32: u32 = 0x4000_0000;
    // What a debugger sets to skip a call.
    const NO_CALL: u32 = u32::MAX;
    let step = |code: u32, k, [jt, jf]: [u8; 2]| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let number = offset_of!(libc::seccomp_data, nr) as u32;
    [
        step(BPF_LD | BPF_W | BPF_ABS, number, [0, 0]),
        step(BPF_JMP | BPF_JSET, X32, [0, 2]),
        step(BPF_JMP | BPF_JEQ, NO_CALL, [1, 0]),
        step(BPF_RET, REFUSE.into(), [0, 0]),
    ]
}

fn compile(network: bool, deny_unix_sockets: bool) -> Result<BpfProgram, BackendError> {
    let when = |argument, test, value: libc::c_int| {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64);
        SeccompRule::new(vec![condition?])
    };
    // The user's kernel keyring is inherited, and io_uring opens sockets without a system call.
    let always = [
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_io_uring_setup,
    ];
    let mut denied = BTreeMap::from(always.map(|call| (call, Vec::new())));
    let mut families = Vec::new();
    if !network {
        // From a virtual machine it reaches the host, whatever the network namespace.
        families.push(when(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?);
    }
    if deny_unix_sockets {
        families.push(when(0, SeccompCmpOp::Eq, libc::AF_UNIX)?);
        // A datagram pair can still send to any address. `SOCK_RAW` makes one too.
        let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW];
        let pairs = kinds.map(|kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind));
        denied.insert(
            libc::SYS_socketpair,
            pairs.into_iter().collect::<Result<_, _>>()?,
        );
    }
    if !families.is_empty() {
        denied.insert(libc::SYS_socket, families);
    }
    let machine = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(denied, SeccompAction::Allow, REFUSE, machine)?.try_into()
}
