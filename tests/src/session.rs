//! A machine's display, session bus and keyring.

use std::{fs::File, path::Path, process::Command};

use crate::{Machine, Process, text};

impl Machine {
    /// Adds a 1280x800 Xvfb, the openbox window manager and a session bus.
    #[must_use]
    pub fn with_display(self) -> Self {
        self.with_xvfb(&["-screen", "0", "1280x800x24"])
            .with_bus()
            .with_window_manager()
    }

    /// Adds a bare Xvfb with these arguments, on a free display number.
    #[must_use]
    pub fn with_xvfb(self, args: &[&str]) -> Self {
        let mut xvfb = self.command("Xvfb");
        xvfb.args(args);
        self.with_x_server(xvfb)
    }

    /// Starts this X server on a free display number.
    #[must_use]
    pub fn with_x_server(mut self, mut server: Command) -> Self {
        // Left to itself it takes the lowest free number. A test that ends its display would then
        // find another test's in its place.
        let mut numbers = std::iter::repeat_with(|| rand::random_range(100..50_000));
        let is_free = |number: &u16| !Path::new(&format!("/tmp/.X11-unix/X{number}")).exists();
        server.arg(format!(":{}", numbers.find(is_free).unwrap()));
        server.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"]);
        let number = self.start_service(&mut server).wait_until(first_line);
        self.with_env("DISPLAY", format!(":{number}"))
            .with_env("XDG_SESSION_TYPE", "x11")
    }

    #[must_use]
    pub fn with_window_manager(mut self) -> Self {
        let ready = self.root().join("run/openbox-ready");
        let mut openbox = self.command("openbox");
        openbox.args(["--startup", &format!("touch '{}'", text(&ready))]);
        let openbox = self.start_service(&mut openbox);
        openbox.wait_until(|_| ready.exists().then_some(()));
        self
    }

    /// Adds a session bus. The services it starts get the environment as it is now.
    #[must_use]
    pub fn with_bus(mut self) -> Self {
        let address = self.env("DBUS_SESSION_BUS_ADDRESS").unwrap();
        let mut bus = self.command("dbus-daemon");
        bus.args(["--session", "--nofork", "--print-address"]);
        bus.arg(format!("--address={address}"));
        self.start_service(&mut bus).wait_until(first_line);
        self
    }

    /// Adds an unlocked gnome-keyring to the bus. Do this before any GTK program starts, or the
    /// bus starts a locked one.
    #[must_use]
    pub fn with_keyring(mut self) -> Self {
        let password = self.write(self.root().join("run/password"), "password");
        let mut keyring = self.command("gnome-keyring-daemon");
        keyring.args(["--foreground", "--unlock", "--components=secrets"]);
        self.start_service(keyring.stdin(File::open(password).unwrap()));
        crate::eventually("the keyring is on the bus", || {
            self.bus_has("org.freedesktop.secrets")
        });
        self
    }

    /// Adds GNOME's compositor with a 1280x800 monitor, PipeWire and a bus that starts the portals.
    #[must_use]
    pub fn with_mutter(self) -> Self {
        self.start_mutter(&["--no-x11"])
    }

    /// The same with XWayland, on a display that mutter picks.
    #[must_use]
    pub fn with_mutter_and_xwayland(self) -> Self {
        let mut machine = self.start_mutter(&[]);
        let display = machine.service("mutter").wait_until(|mutter| {
            let log = mutter.stderr();
            let (_, named) = log.split_once("public X11 display ")?;
            Some(named.split_once(',')?.0.to_owned())
        });
        let run = std::fs::read_dir(machine.root().join("run")).unwrap();
        let mut files = run.map(|file| file.unwrap().path());
        let cookie = files.find(|path| text(path).contains("Xwaylandauth"));
        machine
            .with_env("DISPLAY", display)
            .with_env("XAUTHORITY", cookie.unwrap())
    }

    fn start_mutter(self, options: &[&str]) -> Self {
        let machine = self
            .with_env("XDG_CURRENT_DESKTOP", "GNOME")
            .with_env("XDG_SESSION_TYPE", "wayland")
            .with_env("WAYLAND_DISPLAY", "wayland-0")
            .with_env("GSETTINGS_BACKEND", "keyfile")
            .with_env("GSK_RENDERER", "cairo");
        machine.write(
            ".config/glib-2.0/settings/keyfile",
            "[org/gnome/mutter]\nexperimental-features=['scale-monitor-framebuffer']\n",
        );
        let mut machine = machine.with_bus();
        let run = machine.root().join("run");
        let mut pipewire = machine.command("pipewire");
        machine
            .start_service(&mut pipewire)
            .wait_until(|_| run.join("pipewire-0").exists().then_some(()));
        let mut wireplumber = machine.command("wireplumber");
        machine.start_service(&mut wireplumber);
        let mut mutter = machine.command("mutter");
        mutter.args(
            "--headless --wayland --virtual-monitor 1280x800 --wayland-display wayland-0"
                .split(' '),
        );
        machine
            .start_service(mutter.args(options))
            .wait_until(|_| run.join("wayland-0").exists().then_some(()));
        crate::eventually("mutter is on the bus", || {
            machine.bus_has("org.gnome.Mutter.RemoteDesktop")
        });
        machine
    }

    /// Whether a service with this name is on the session bus now.
    pub fn bus_has(&self, name: &str) -> bool {
        let answer = self.run(&[
            "dbus-send",
            "--session",
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.NameHasOwner",
            &format!("string:{name}"),
        ]);
        answer.contains("boolean true")
    }
}

fn first_line(process: &Process) -> Option<String> {
    Some(process.stdout().split_once('\n')?.0.to_owned())
}
