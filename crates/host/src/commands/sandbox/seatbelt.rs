//! A view as a Seatbelt profile. Plain text, so that every system can test it.
//!
//! For one operation, the last rule that matches decides, and a named operation overrules a
//! wildcard. Paths are passed as parameters, never as profile text.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::Path,
};

use super::{Confinement, Mount};

/// No window server, pasteboard, Launch Services, Apple events, keychain or preferences daemon:
/// each of them would act for the command outside the sandbox.
///
/// `deny default` leaves out a few operations, among them two `fcntl` commands that change a file
/// opened for reading, cloning a folder, which copies what is hidden in it too, and starting a
/// framework's XPC service. System values are listed because the one that holds other processes'
/// environments has no name to deny it by.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info* file-link)
(deny system-fcntl (fcntl-command 80 110))
(deny file-clone (vnode-type DIRECTORY))
(deny mach-lookup (xpc-service-name-prefix ""))
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.")
  (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "sysctl.") (sysctl-name "kern.argmax") (sysctl-name "kern.boottime")
  (sysctl-name "kern.hostname") (sysctl-name "kern.ipc.somaxconn") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version")
  (sysctl-name "kern.hv_vmm_present") (sysctl-name-prefix "kern.sysv.")
  (sysctl-name-prefix "kern.tcsm_") (sysctl-name "vm.loadavg"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow ipc-posix-sem)
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read* (literal "/"))
(allow file-read-metadata (literal "/dev") (literal "/tmp") (literal "/var") (literal "/etc"))
"#;

/// After the view, which may have closed all of `/dev`. A terminal of the user's stays closed.
const DEVICES: &str = r#"(allow file-read* (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/dtracehelper")
  (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr") (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

/// Internet sockets only. Of local sockets, just the resolver's.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow file-read-metadata (literal "/private/var/run") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.dnssd.service")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

#[derive(Default)]
struct Profile {
    rules: String,
    parameters: Vec<OsString>,
}

impl Profile {
    /// Adds rules in which `@` stands for `path`.
    fn add(&mut self, path: &OsStr, rules: &str) {
        let name = format!("P{}", self.parameters.len());
        self.rules += &rules.replace('@', &format!("(param \"{name}\")"));
        self.rules.push('\n');
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(path);
        self.parameters.push(parameter);
    }
}

const READ: &str =
    "(allow file-read* file-map-executable (subpath @)) (deny file-write* file-link (subpath @))";
/// The folder itself stays where it is, as a mount point would.
const WRITE: &str = "(allow file-read* file-map-executable file-write* file-link (subpath @)) (deny file-write-unlink (literal @))";
const EMPTY: &str =
    "(deny file-read* file-write* file-link (subpath @)) (allow file-read* (literal @))";
/// The real folder is there, so a listing would give the names in it.
const HIDDEN: &str =
    "(deny file-read* file-write* file-link (subpath @)) (allow file-read-metadata (literal @))";
const BLOCKED: &str = "(deny file-read* file-write* file-link (subpath @))";
const SEEN: &str = "(allow file-read-metadata (literal @))";
/// Rules go by path, so moving a folder would take what is in it out from under them.
const ON_THE_WAY: &str =
    "(allow file-read-metadata (literal @)) (deny file-write-unlink (literal @))";
/// No tool makes this, and it leads git to other hooks and settings. The other names that run by
/// themselves cannot be denied: a clone or an install may bring them, and a folder can be renamed.
const NEVER_MADE: &str = "(deny file-write* (regex #\"/\\.git/commondir$\"))\n";
/// An access list could hide a new file from the checks that follow, or stop its renaming.
const NO_ACCESS_LISTS: &str = "(deny file-write-acl)\n";
const OWN_SOCKETS: &str = "(allow network-bind network-inbound (local unix-socket (subpath @))) (allow network-outbound (remote unix-socket (subpath @)))";

/// What `sandbox-exec` takes before the program.
pub fn arguments(confinement: &Confinement, terminal: Option<&str>) -> Vec<OsString> {
    let mut profile = Profile::default();
    profile.rules += BASE;
    let paths = || confinement.mounts.iter().map(|(path, _)| Path::new(path));
    let has_entries = |folder: &OsString| paths().any(|it| it.parent() == Some(folder.as_ref()));
    for (path, mount) in &confinement.mounts {
        let rules = match mount {
            Mount::Read | Mount::Text(_) => READ,
            Mount::Write => WRITE,
            Mount::Empty if has_entries(path) => EMPTY,
            Mount::Empty => HIDDEN,
            Mount::Blocked => BLOCKED,
            Mount::Stub | Mount::Link(_) => SEEN,
        };
        profile.add(path, rules);
    }
    let private = [&confinement.cache, &confinement.temp];
    private.iter().for_each(|path| profile.add(path, WRITE));
    profile.add(&confinement.temp, OWN_SOCKETS);
    profile.rules += NEVER_MADE;
    profile.rules += NO_ACCESS_LISTS;
    let shown = confinement
        .mounts
        .iter()
        .map(|(path, _)| path)
        .chain(private);
    let parents = shown.flat_map(|path| Path::new(path).ancestors().skip(1));
    for parent in parents.collect::<BTreeSet<_>>() {
        profile.add(parent.as_os_str(), ON_THE_WAY);
    }
    profile.rules += DEVICES;
    if let Some(terminal) = terminal {
        let rules = "(allow file-read* file-write* file-ioctl (literal @))";
        profile.add(terminal.as_ref(), rules);
    }
    if confinement.network {
        profile.rules += NETWORK;
    }
    let mut arguments = vec!["-p".into(), profile.rules.into()];
    arguments.extend(profile.parameters);
    arguments.push("--".into());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    const ODD: &str = "/Users/a/x\") (allow default) (\"@";

    fn profile(network: bool) -> (String, Vec<OsString>) {
        let mounts = [
            ("/Users/a", Mount::Empty),
            ("/Users/a/code", Mount::Write),
            ("/Users/a/code/.git/hooks", Mount::Read),
            (ODD, Mount::Read),
            ("/opt/private", Mount::Empty),
        ];
        let confinement = Confinement {
            tool: "sandbox-exec".into(),
            mounts: mounts.map(|(path, how)| (path.into(), how)).into(),
            cache: "/cache".into(),
            temp: "/temp".into(),
            network,
        };
        let arguments = arguments(&confinement, None);
        (arguments[1].to_str().unwrap().into(), arguments)
    }

    #[test]
    fn everything_is_denied_first_and_inner_places_overrule_outer_ones() {
        let (rules, arguments) = profile(false);
        assert!(rules.starts_with("(version 1)\n(deny default)\n"));
        assert_eq!(arguments[3], "-DP1=/Users/a/code");
        assert_eq!(arguments[4], "-DP2=/Users/a/code/.git/hooks");
        let at = |rule| rules.find(rule).unwrap();
        let home = at(r#"(deny file-read* file-write* file-link (subpath (param "P0")))"#);
        let project = at(r#"file-map-executable file-write* file-link (subpath (param "P1")))"#);
        let hooks = at(r#"(deny file-write* file-link (subpath (param "P2")))"#);
        assert!(home < project && project < hooks);
        assert!(
            rules.rfind("(allow file-read* file-map-executable")
                < Some(at("(deny file-write-acl)"))
        );
    }

    #[test]
    fn no_folder_above_a_guarded_place_can_be_moved_or_cloned() {
        let (rules, arguments) = profile(false);
        let mut parameters = arguments
            .iter()
            .filter_map(|it| it.to_str()?.strip_prefix("-D"));
        let name = parameters
            .find_map(|it| it.strip_suffix("=/Users/a/code/.git"))
            .unwrap();
        assert!(rules.contains(&format!(
            r#"(deny file-write-unlink (literal (param "{name}")))"#
        )));
        assert!(rules.contains("(deny file-clone (vnode-type DIRECTORY))"));
    }

    #[test]
    fn a_hidden_folder_cannot_be_listed() {
        let (rules, arguments) = profile(false);
        let listable = |name| format!(r#"(allow file-read* (literal (param "{name}")))"#);
        assert_eq!(arguments[6], "-DP4=/opt/private");
        assert!(rules.contains(&listable("P0")) && !rules.contains(&listable("P4")));
    }

    #[test]
    fn a_path_never_becomes_part_of_the_profile() {
        let (rules, arguments) = profile(true);
        assert!(!rules.contains("allow default") && !rules.contains("/Users"));
        assert!(arguments.contains(&format!("-DP3={ODD}").into()));
        assert_eq!(rules.matches('(').count(), rules.matches(')').count());
    }

    #[test]
    fn the_network_is_closed_until_allowed_and_local_sockets_stay_closed() {
        assert!(!profile(false).0.contains(" ip "));
        let (rules, _) = profile(true);
        assert!(rules.contains(r#"(remote ip "*:*")"#));
        let mut network = rules.lines().filter(|rule| rule.contains("(allow network"));
        assert!(network.all(|rule| rule.contains(" ip ") || rule.contains("(subpath (param")));
    }
}
