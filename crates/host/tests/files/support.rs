use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicI64, Ordering},
    },
    time::SystemTime,
};

use deskhand_host::{Host, HostConfig, Owner, Prepared, Scope, Task, places::Places, prepare};
use deskhand_protocol::{
    ActionError, ActivityId, Capabilities, Containment, ErrorCode, Folder, Preview, catalog,
};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A scratch computer. `shared` is the agent's one folder, and `outside` lies beside it.
pub struct Bench {
    pub host: Arc<Host>,
    pub scope: Scope,
    pub home: PathBuf,
    pub shared: PathBuf,
    #[cfg_attr(
        windows,
        expect(dead_code, reason = "the tests that use it make links")
    )]
    pub outside: PathBuf,
    pub data: PathBuf,
    activities: AtomicI64,
    _scratch: TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let home = real(scratch.path());
        let [shared, outside, data] = ["shared", "outside", "state"].map(|name| {
            fs::create_dir(home.join(name)).unwrap();
            home.join(name)
        });
        let scope = Scope {
            owner: Owner("agent".into()),
            folders: vec![Folder {
                path: shared.clone(),
                write: true,
            }],
            allowed: Capabilities::ALL,
            containment: Containment::Contained,
        };
        Self {
            host: host(&home, &data),
            scope,
            home,
            shared,
            outside,
            data,
            activities: AtomicI64::new(1),
            _scratch: scratch,
        }
    }

    /// The home folder is the one shared.
    pub fn sharing_home() -> Self {
        let mut bench = Self::new();
        bench.shared = bench.home.clone();
        bench.scope.folders[0].path = bench.home.clone();
        bench
    }

    pub fn share(&mut self, path: &Path, write: bool) {
        fs::create_dir_all(path).unwrap();
        self.scope.folders.push(Folder {
            path: real(path),
            write,
        });
    }

    pub fn restart(&mut self) {
        self.host = host(&self.home, &self.data);
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.shared.join(name).components().collect()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[cfg(unix)]
    pub fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn task(&self) -> Task {
        self.task_recorded(Ok(()))
    }

    pub fn task_recorded(&self, recorded: Result<(), ActionError>) -> Task {
        let activity = ActivityId(self.activities.fetch_add(1, Ordering::Relaxed));
        Task::new(
            self.host.clone(),
            self.scope.clone(),
            activity,
            CancellationToken::new(),
            || recorded,
        )
    }

    pub fn call(&self, action: &str, arguments: Value) -> Result<Value, ActionError> {
        perform(&self.task(), action, arguments)
    }

    pub fn approved(&self, action: &str, arguments: Value) -> Result<Value, ActionError> {
        self.approved_as(self.preview(action, arguments.clone())?, action, arguments)
    }

    pub fn approved_as(
        &self,
        shown: Preview,
        action: &str,
        arguments: Value,
    ) -> Result<Value, ActionError> {
        let mut task = self.task();
        task.approved = Some(shown);
        perform(&task, action, arguments)
    }

    pub fn preview(&self, action: &str, arguments: Value) -> Result<Preview, ActionError> {
        parse(action, &arguments)?.preview(&self.task())
    }

    #[track_caller]
    pub fn ok(&self, action: &str, arguments: Value) -> Value {
        let outcome = self.call(action, arguments.clone());
        assert!(outcome.is_ok(), "{action} {arguments}: {outcome:?}");
        outcome.unwrap()
    }

    #[track_caller]
    pub fn fails(&self, action: &str, arguments: Value, code: ErrorCode) -> ActionError {
        match self.call(action, arguments.clone()) {
            Err(error) if error.code == code => error,
            other => panic!("{action} {arguments} should fail with {code}, but gave {other:?}"),
        }
    }

    /// Paths in a result, relative to the shared folder and with `/` between names.
    pub fn relative(&self, path: &Value) -> String {
        let path = Path::new(path.as_str().unwrap());
        slashed(path.strip_prefix(&self.shared).unwrap_or(path))
    }
}

/// The result, with the `activityId` that the device would add.
pub fn perform(task: &Task, action: &str, arguments: Value) -> Result<Value, ActionError> {
    let mut result = parse(action, &arguments)?.perform(task)?;
    result.set("activityId", task.activity.to_string());
    Ok(serde_json::to_value(result).unwrap())
}

fn parse(action: &str, arguments: &Value) -> Result<Box<dyn Prepared>, ActionError> {
    Ok(prepare(catalog::find(action)?, arguments.as_object().unwrap())?.0)
}

fn host(home: &Path, data: &Path) -> Arc<Host> {
    let config = HostConfig {
        data_dir: data.to_owned(),
        own_places: Vec::new(),
        runtime: RUNTIME.handle().clone(),
        on_change: Arc::new(|| {}),
    };
    let mut host = Host::new(&config).unwrap();
    host.places = Places::of(home.to_owned(), vec![data.to_owned()]);
    Arc::new(host)
}

fn real(path: &Path) -> PathBuf {
    Places::of(path.join("no home"), Vec::new())
        .shareable(path)
        .unwrap()
}

fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

#[derive(Debug, PartialEq)]
pub enum Node {
    Folder,
    File(Vec<u8>, fs::Permissions, SystemTime),
    Link(PathBuf),
}

/// Everything under a folder, to compare before and after.
pub fn snapshot(root: &Path) -> BTreeMap<String, Node> {
    let (mut nodes, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stat = fs::symlink_metadata(&path).unwrap();
            let node = if stat.is_dir() {
                folders.push(path.clone());
                Node::Folder
            } else if stat.is_symlink() {
                Node::Link(fs::read_link(&path).unwrap())
            } else {
                Node::File(
                    fs::read(&path).unwrap(),
                    stat.permissions(),
                    stat.modified().unwrap(),
                )
            };
            nodes.insert(slashed(path.strip_prefix(root).unwrap()), node);
        }
    }
    nodes
}

pub fn names(root: &Path) -> Vec<String> {
    snapshot(root).into_keys().collect()
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

pub fn edit(path: &str, old: &str, new: &str) -> Value {
    serde_json::json!({"path": path, "edits": [{"oldText": old, "newText": new}]})
}

pub fn one_move(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Value {
    serde_json::json!({"moves": [{"from": from.as_ref(), "to": to.as_ref()}]})
}

pub fn undo_of(result: &Value) -> Value {
    serde_json::json!({"activityId": result["activityId"]})
}

pub fn undo_since(result: &Value) -> Value {
    serde_json::json!({"activityId": result["activityId"], "since": true})
}
