//! Links a program again, with the functions that it runs side by side. The kernel maps a program
//! 64 KiB at a time, so the fifth of the code that runs otherwise brings in most of the rest.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    places,
    shell::{Run, command},
};

pub struct CodeOrder {
    program: &'static str,
    linker: PathBuf,
    release: PathBuf,
    inputs: PathBuf,
}

impl CodeOrder {
    /// `None` unless Rust links with its own LLD, as rustup's does on x86-64 Linux. Each `build`
    /// needs a name of its own, since Cargo links again only when something has changed.
    pub fn new(program: &'static str, build: &str) -> Result<Option<Self>> {
        let libraries = command("rustc").args(["--print", "target-libdir"]).read()?;
        let linker = Path::new(&libraries).with_file_name("bin/gcc-ld/ld.lld");
        let release = places::target()?.join("release");
        let is_used = libraries.ends_with("/x86_64-unknown-linux-gnu/lib") && linker.exists();
        Ok(is_used.then(|| Self {
            inputs: release.join(format!("link-for-{build}.tar")),
            program,
            linker,
            release,
        }))
    }

    /// Tells the program's build script where the linker is to save its inputs.
    pub fn variable(&self) -> (String, &Path) {
        let prefix = self.program.to_uppercase().replace('-', "_");
        (format!("{prefix}_LINK_INPUTS"), &self.inputs)
    }

    /// After that build, and with the benchmark built too.
    pub fn apply(&self) -> Result<()> {
        let stage = places::emptied(self.release.join("code-order"))?;
        let mut unpack = command("tar");
        unpack
            .args(["--strip-components=1", "-xf"])
            .arg(&self.inputs);
        unpack.current_dir(&stage).run()?;
        let options = fs::read_to_string(stage.join("response.txt"))?;
        let with_names = options.replace("--strip-all\n", "");
        fs::write(stage.join("with-names.txt"), with_names)?;
        self.link(&stage, &["@with-names.txt"])?;

        let mut trace = command(self.release.join("deskhand-bench"));
        let order = stage.join("order.txt");
        trace.arg("--list-functions").arg(order);
        trace.args(["--program", self.program]).run()?;
        let mut options = vec!["@response.txt", "--symbol-ordering-file=order.txt"];
        options.push("--no-warn-symbol-ordering");
        if can_pack_relocations()? {
            options.push("-zpack-relative-relocs");
        }
        self.link(&stage, &options)
    }

    fn link(&self, stage: &Path, options: &[&str]) -> Result<()> {
        let mut linker = command(&self.linker);
        linker.args(options).args(["-o", "linked"]);
        linker.current_dir(stage).run()?;
        // Not written in place: Cargo keeps the same file under another name.
        let program = self.release.join(self.program);
        Ok(fs::rename(stage.join("linked"), program)?)
    }
}

/// Each start reads all relocations: 1 MB of them, or next to none packed, which needs glibc 2.36.
fn can_pack_relocations() -> Result<bool> {
    let version = command("getconf").arg("GNU_LIBC_VERSION").read()?;
    let minor = version.split('.').nth(1).context("no glibc version")?;
    Ok(minor.parse::<u32>()? >= 36)
}
