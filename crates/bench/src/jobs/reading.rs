//! Reading, listing and searching files.

use std::{collections::BTreeSet, fs, io::Write, path::Path, thread, time::Duration};

use anyhow::{Result, ensure};
use deskhand_protocol::Effect;
use deskhand_tests::{Value, json};

use super::{COMMANDER, COMPUTER, FILESYSTEM, FLOOR, Job, SAFE_FLOOR, Target::Faster};
use crate::{
    inputs::{KIB, MIB, NEEDLE, Needles},
    link::Fields,
    trial::{Trial, Who},
};

pub fn jobs() -> Vec<Job> {
    let all = &[FILESYSTEM, COMMANDER, COMPUTER, FLOOR, SAFE_FLOOR];
    vec![
        Job::new("fs.read_file/4k", |t| read(t, 4 * KIB)).against("Read 4 KiB", all, Faster(2.0)),
        Job::new("fs.read_file/1m", |t| read(t, MIB)).against("Read 1 MiB", all, Faster(2.0)),
        Job::new("fs.stat", stat),
        Job::new("fs.list_dir/50", |t| list(t, 50)),
        Job::new("fs.list_dir/5000", |t| list(t, 5000)).against(
            "List 5,000 entries",
            all,
            Faster(1.0),
        ),
        Job::new("fs.find/1000", |t| find(t, 1000)),
        Job::new("fs.find/20000", |t| find(t, 20_000)).against(
            "Find by name in 20,000 files",
            &[FILESYSTEM, COMMANDER, FLOOR],
            Faster(2.0),
        ),
        Job::new("fs.search/1000", |t| search(t, 1000)),
        Job::new("fs.search/20000", |t| search(t, 20_000)).against(
            "Search 20,000 files",
            &[COMMANDER, FLOOR],
            Faster(1.0),
        ),
        Job::new("fs.watch", watch),
    ]
}

/// A file of text that stays as it is: its path and its content.
pub fn text_file(t: &Trial, bytes: usize) -> Result<std::rc::Rc<(String, String)>> {
    t.stage.once(&format!("text-{bytes}.txt"), |path| {
        let text = t.stage.inputs.text(bytes);
        fs::write(path, &text)?;
        Ok((path.display().to_string(), text))
    })
}

fn read(t: &mut Trial, bytes: usize) -> Result<()> {
    let (path, text) = &*text_file(t, bytes)?;
    let at = json!({"path": path});
    let read = match t.who {
        Who::Deskhand => {
            // The WebSocket API carries at most 1 MiB a frame, so there it takes pages.
            let (page, mut read) = (t.largest_result(), String::new());
            while read.len() < bytes {
                let from = json!({"path": path, "byteOffset": read.len(), "maxBytes": page});
                let result = t.call("fs.read_file", from)?;
                ensure!(!result.text("content").is_empty(), "an empty page");
                read += result.text("content");
            }
            read.into()
        }
        FILESYSTEM => t.call("read_text_file", at)?["said"].take(),
        COMMANDER => {
            t.call("read_file", json!({"path": path, "length": 1_000_000}))?["said"].take()
        }
        COMPUTER => t.call("read_text", at)?["content"].take(),
        SAFE_FLOOR => {
            let path = path.clone();
            t.call_bridge(Effect::Reads, at, || Ok(fs::read(path)?))?
        }
        _ => Value::from(t.time(|| fs::read_to_string(path))?),
    };
    let read = read.as_str().unwrap_or_default().trim_end();
    ensure!(read.ends_with(text.trim_end()), "the text differs");
    Ok(())
}

fn stat(t: &mut Trial) -> Result<()> {
    let (path, text) = &*text_file(t, 4 * KIB)?;
    ensure!(t.call("fs.stat", json!({"path": path}))?["size"] == text.len());
    Ok(())
}

fn list(t: &mut Trial, entries: usize) -> Result<()> {
    let stage = t.stage;
    let (path, names) = &*stage.once(&format!("flat-{entries}"), |folder| {
        Ok((folder.to_owned(), stage.inputs.flat(folder, entries)?))
    })?;
    let at = json!({"path": path, "depth": 1});
    let listed: BTreeSet<String> = match t.who {
        Who::Deskhand => {
            let result = t.call("fs.list_dir", json!({"path": path, "limit": entries}))?;
            let described = |it: &&Value| it["size"].is_u64() && it["modified"].is_string();
            let entries = result.list("entries").iter().filter(described);
            entries.map(|entry| entry.text("name").into()).collect()
        }
        FILESYSTEM | COMMANDER => {
            let result = t.call("list_directory", at)?;
            let lines = result.text("said").lines();
            let names = lines.filter_map(|line| line.strip_prefix("[FILE] "));
            names.map(Into::into).collect()
        }
        COMPUTER => serde_json::from_value(t.call("list_dir", at)?["files"].take())?,
        SAFE_FLOOR => {
            let path = path.clone();
            let text = t.call_bridge(Effect::Reads, at, move || describe_on_all_cores(&path))?;
            let lines = text.as_str().unwrap_or_default().lines();
            let entries = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
            entries.map(|entry| entry.text("name").into()).collect()
        }
        _ => {
            let describe = |entry: std::io::Result<fs::DirEntry>| {
                entry.and_then(|entry| entry.metadata().map(|_| entry.file_name()))
            };
            let found: Vec<_> =
                t.time(|| fs::read_dir(path)?.map(describe).collect::<Result<_, _>>())?;
            found
                .iter()
                .map(|name| name.display().to_string())
                .collect()
        }
    };
    ensure!(listed == *names, "{} entries are listed", listed.len());
    Ok(())
}

/// A line of JSON for each entry, unsorted.
fn describe_on_all_cores(folder: &Path) -> Result<Vec<u8>> {
    let entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    let describe = |some: &[fs::DirEntry]| {
        let mut lines = Vec::new();
        for entry in some {
            let (name, stat) = (entry.file_name(), entry.metadata()?);
            let (name, size) = (name.display(), stat.len());
            let date = jiff::Timestamp::try_from(stat.modified()?)?;
            let line = format_args!(r#""name":"{name}","kind":"file","size":{size}"#);
            writeln!(lines, r#"{{{line},"modified":"{date:.0}"}}"#)?;
        }
        Ok(lines)
    };
    let share = entries
        .len()
        .div_ceil(thread::available_parallelism()?.get());
    let parts: Result<Vec<_>> = thread::scope(|scope| {
        let start = |some| scope.spawn(move || describe(some));
        let threads: Vec<_> = entries.chunks(share).map(start).collect();
        let ended = threads.into_iter().map(|thread| thread.join());
        ended.map(|part| part.expect("it does not panic")).collect()
    });
    Ok(parts?.concat())
}

fn tree(t: &Trial, files: usize) -> Result<std::rc::Rc<(String, Needles)>> {
    t.stage.once(&format!("tree-{files}"), |root| {
        Ok((
            root.display().to_string(),
            t.stage.inputs.tree(root, files)?,
        ))
    })
}

/// Calls `visit` with every file, on one thread.
fn walk(folder: &Path, visit: &mut impl FnMut(&fs::DirEntry) -> Result<()>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            walk(&entry.path(), visit)?;
        } else {
            visit(&entry)?;
        }
    }
    Ok(())
}

fn files_where(root: &str, wanted: impl Fn(&fs::DirEntry) -> Result<bool>) -> Result<String> {
    let mut found = String::new();
    walk(root.as_ref(), &mut |entry| {
        if wanted(entry)? {
            found += &format!("{}\n", entry.path().display());
        }
        Ok(())
    })?;
    Ok(found)
}

/// Desktop Commander searches in the background, and is asked until it has finished.
fn commander_search(t: &mut Trial, search: Value) -> Result<String> {
    let started = t.call("start_search", search)?;
    let mut words = started.text("said").split_whitespace();
    let session = words.find(|word| word.starts_with("search_"));
    loop {
        let page = json!({"sessionId": session, "length": 1000});
        let result = t.call("get_more_search_results", page)?;
        if result.text("said").contains("Status: COMPLETED") {
            return Ok(result.text("said").to_owned());
        }
        t.time(|| thread::sleep(Duration::from_millis(2)));
    }
}

fn check_paths(said: &str, root: &str, expected: &BTreeSet<String>) -> Result<()> {
    let words = said.split([' ', '\n', '"', ':']);
    let paths = words.filter(|word| word.starts_with(root));
    let paths: BTreeSet<_> = paths.map(str::to_owned).collect();
    ensure!(paths == *expected, "{} files are found", paths.len());
    Ok(())
}

pub fn find(t: &mut Trial, files: usize) -> Result<()> {
    let (root, needles) = &*tree(t, files)?;
    let glob = format!("*{NEEDLE}*");
    let said = match t.who {
        Who::Deskhand => {
            t.call("fs.find", json!({"path": root, "glob": glob}))?["paths"].to_string()
        }
        FILESYSTEM => {
            let search = json!({"path": root, "pattern": format!("**/{glob}")});
            t.call("search_files", search)?.text("said").to_owned()
        }
        COMMANDER => commander_search(
            t,
            json!({"path": root, "pattern": glob, "searchType": "files", "earlyTermination": false}),
        )?,
        _ => t.time(|| {
            files_where(root, |it| {
                Ok(it.file_name().to_string_lossy().contains(NEEDLE))
            })
        })?,
    };
    check_paths(&said, root, &needles.in_name)
}

pub fn search(t: &mut Trial, files: usize) -> Result<()> {
    let (root, needles) = &*tree(t, files)?;
    let said = match t.who {
        Who::Deskhand => {
            t.call("fs.search", json!({"path": root, "query": NEEDLE}))?["matches"].to_string()
        }
        COMMANDER => commander_search(
            t,
            json!({
                "path": root, "pattern": NEEDLE, "searchType": "content",
                "literalSearch": true, "ignoreCase": false, "contextLines": 0,
            }),
        )?,
        _ => t.time(|| {
            files_where(root, |it| {
                Ok(fs::read_to_string(it.path())?.contains(NEEDLE))
            })
        })?,
    };
    check_paths(&said, root, &needles.in_text)
}

fn watch(t: &mut Trial) -> Result<()> {
    let folder = t.stage.desk.folder(t.stage.work.join("watched"));
    let cursor = t.aside("fs.watch", json!({"path": folder}))?["cursor"].take();
    let name = t.stage.inputs.name();
    fs::write(folder.join(&name), "")?;
    let since = json!({"path": folder, "cursor": cursor, "waitMs": 10_000});
    ensure!(
        t.call("fs.watch", since)?["changes"]
            .to_string()
            .contains(&name)
    );
    Ok(())
}
