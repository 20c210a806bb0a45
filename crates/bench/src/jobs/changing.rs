//! Writing, editing and organizing files.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Result, ensure};
use deskhand_protocol::Effect;
use deskhand_tests::json;

use super::{
    COMMANDER, COMPUTER, FILESYSTEM, FLOOR, Job, SAFE_FLOOR,
    Target::{Faster, WithinFloor},
    reading::text_file,
};
use crate::{
    inputs::{KIB, MIB},
    link::Fields,
    trial::{Trial, Who},
};

pub fn jobs() -> Vec<Job> {
    vec![
        Job::new("fs.write_file/4k", |t| write(t, 4 * KIB)).against(
            "Write 4 KiB, synced",
            &[FILESYSTEM, COMMANDER, COMPUTER, FLOOR, SAFE_FLOOR],
            WithinFloor(4.0),
        ),
        Job::new("fs.write_file/1m", |t| write(t, MIB)),
        Job::new("fs.edit_file/4k", |t| edit(t, 4 * KIB)),
        Job::new("fs.edit_file/1m", |t| edit(t, MIB)).against(
            "Edit one line of 1 MiB",
            &[FILESYSTEM, COMMANDER, FLOOR],
            Faster(2.0),
        ),
        Job::new("fs.make_dir", make_dir),
        Job::new("fs.move/1", |t| relocate(t, 1)),
        Job::new("fs.move/200", |t| relocate(t, 200)),
        Job::new("fs.copy/4k", |t| copy(t, 4 * KIB)),
        Job::new("fs.copy/1m", |t| copy(t, MIB)),
        Job::new("fs.delete/1", |t| delete(t, 1)),
        Job::new("fs.delete/200", |t| delete(t, 200)),
        Job::new("fs.undo", undo),
    ]
}

/// A path where nothing is yet.
fn fresh(t: &Trial) -> PathBuf {
    let folder = t.stage.desk.folder(t.stage.work.join("changed"));
    folder.join(t.stage.inputs.name())
}

/// The least that replaces a file atomically: write, sync, rename.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    fs::rename(write_beside(path, content)?, path)
}

fn write_beside(path: &Path, content: &str) -> io::Result<PathBuf> {
    let temporary = path.with_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(content.as_bytes())?;
    file.sync_all()?;
    Ok(temporary)
}

/// The least that also keeps the old content, in place in `undo`, and makes the new name durable.
fn replace_safely(path: &Path, content: &str, undo: &File) -> io::Result<()> {
    let old = fs::read(path)?;
    let (kept, written) = thread::scope(|scope| {
        let keeping = scope.spawn(|| undo.write_all_at(&old, 0).and_then(|()| undo.sync_data()));
        let written = write_beside(path, content);
        (keeping.join().expect("it does not panic"), written)
    });
    fs::rename(kept.and(written)?, path)?;
    File::open(path.with_file_name(""))?.sync_all()
}

/// An existing file of text, wholly on disk.
fn existing(t: &Trial, bytes: usize) -> Result<(PathBuf, String)> {
    let (path, text) = (
        fresh(t).with_extension("txt"),
        text_file(t, bytes)?.1.clone(),
    );
    let mut file = File::create(&path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok((path, text))
}

fn check_and_remove(path: &Path, expected: &str) -> Result<()> {
    ensure!(fs::read_to_string(path)? == expected, "the file differs");
    Ok(fs::remove_file(path)?)
}

fn write(t: &mut Trial, bytes: usize) -> Result<()> {
    let (path, _) = existing(t, bytes)?;
    let content = t.stage.inputs.text(bytes);
    let mut write = json!({"path": path, "content": content});
    match t.who {
        Who::Deskhand => drop(t.call("fs.write_file", write)?),
        FILESYSTEM => drop(t.call("write_file", write)?),
        COMMANDER => {
            write["mode"] = "rewrite".into();
            t.call("write_file", write)?;
        }
        COMPUTER => drop(t.call("write_text", write)?),
        SAFE_FLOOR => {
            let undo = t.stage.once("undo", |path| Ok(File::create(path)?))?;
            let (undo, path, content) = (undo.try_clone()?, path.clone(), content.clone());
            let work = move || Ok(replace_safely(&path, &content, &undo).map(|()| Vec::new())?);
            t.call_bridge(Effect::Changes, write, work)?;
        }
        _ => t.time(|| replace(&path, &content))?,
    }
    check_and_remove(&path, &content)
}

fn edit(t: &mut Trial, bytes: usize) -> Result<()> {
    let (path, text) = existing(t, bytes)?;
    let lines: Vec<_> = text.lines().filter(|line| line.len() > 40).collect();
    let old = lines[t.stage.inputs.below(lines.len())].trim();
    let new = t.stage.inputs.words(30);
    let edits = json!({"path": path, "edits": [{"oldText": old, "newText": new}]});
    match t.who {
        Who::Deskhand => ensure!(t.call("fs.edit_file", edits)?.text("diff").contains(&new)),
        FILESYSTEM => drop(t.call("edit_file", edits)?),
        COMMANDER => {
            let block = json!({"file_path": path, "old_string": old, "new_string": new});
            t.call("edit_block", block)?;
        }
        _ => t.time(|| replace(&path, &fs::read_to_string(&path)?.replace(old, &new)))?,
    }
    check_and_remove(&path, &text.replace(old, &new))
}

fn make_dir(t: &mut Trial) -> Result<()> {
    let path = fresh(t);
    t.call("fs.make_dir", json!({"path": path}))?;
    Ok(fs::remove_dir(path)?)
}

fn relocate(t: &mut Trial, files: usize) -> Result<()> {
    let (from, to) = (fresh(t), fresh(t));
    let names = t.stage.inputs.flat(&from, files)?;
    let one = |name| json!({"from": from.join(name), "to": to.join(name)});
    let moves: Vec<_> = names.iter().map(one).collect();
    t.call("fs.move", json!({"moves": moves}))?;
    ensure!(names.iter().all(|name| to.join(name).is_file()));
    fs::remove_dir_all(to)?;
    Ok(fs::remove_dir(from)?)
}

fn copy(t: &mut Trial, bytes: usize) -> Result<()> {
    let ((from, text), to) = (&*text_file(t, bytes)?, fresh(t));
    t.call("fs.copy", json!({"from": from, "to": to}))?;
    check_and_remove(&to, text)
}

fn delete(t: &mut Trial, files: usize) -> Result<()> {
    let folder = fresh(t);
    let names = t.stage.inputs.flat(&folder, files)?;
    let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    t.call("fs.delete", json!({"paths": paths}))?;
    let trash = t.stage.desk.home().join(".local/share/Trash/files");
    ensure!(names.iter().all(|name| trash.join(name).is_file()));
    Ok(fs::remove_dir(folder)?)
}

fn undo(t: &mut Trial) -> Result<()> {
    let (path, text) = existing(t, 4 * KIB)?;
    let written = t.aside("fs.write_file", json!({"path": path, "content": "new"}))?;
    t.call("fs.undo", json!({"activityId": written["activityId"]}))?;
    check_and_remove(&path, &text)
}
