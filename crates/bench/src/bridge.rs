//! The safe floor: a bare bridge of Deskhand's shape. It has the same three hops, as threads of
//! this process, and a record kept the same way. It has no MCP library, gate, deadline or audit, and serves
//! one call at a time.

use std::{
    fs::File,
    io::{BufRead, BufReader, IoSlice, Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use anyhow::{Result, ensure};
use deskhand_protocol::Effect;
use deskhand_tests::Value;
use rusqlite::Connection;

use crate::link::Link;

/// A job's own system calls. They give the text of its result.
pub type Work = Box<dyn FnOnce(WaitForRecord) -> Result<Vec<u8>> + Send>;

/// To be called before anything changes.
pub type WaitForRecord<'a> = &'a dyn Fn() -> Result<()>;

pub struct Bridge {
    next: Sender<(Effect, Work)>,
}

impl Bridge {
    /// Its threads end with the link, or with the first failure, which the client sees as that.
    pub fn start(record: &Path) -> Result<(Self, Link)> {
        let record = Record::create(record)?;
        let ((client, forwarder), (near, far)) = (UnixStream::pair()?, UnixStream::pair()?);
        let ((next, queued), (call, calls), (answer, answers)) = (channel(), channel(), channel());
        spawn(move || forward(&forwarder, &near));
        spawn(move || serve(&far, &call, &answers));
        spawn(move || perform(&record, &calls, &queued, &answer));
        Ok((Self { next }, Link::bare(client)?))
    }

    /// What the next call is to do.
    pub fn queue(&self, effect: Effect, work: Work) {
        let _ = self.next.send((effect, work));
    }
}

fn spawn(hop: impl FnOnce() -> Result<()> + Send + 'static) {
    thread::spawn(|| hop().inspect_err(|error| eprintln!("The safe floor failed: {error:#}")));
}

/// Stands for `deskhand mcp`, which lets a client's session outlive a restart of the app.
fn forward(mut client: &UnixStream, mut app: &UnixStream) -> Result<()> {
    rustix::net::sockopt::set_socket_send_buffer_size(client, 1 << 20)?;
    let (mut answers, mut result, mut line) = (BufReader::new(app), Vec::new(), Vec::new());
    for request in BufReader::new(client).lines() {
        let request = request? + "\n";
        let id = serde_json::from_str::<Value>(&request)?["id"].take();
        app.write_all(request.as_bytes())?;

        let mut length = [0; size_of::<usize>()];
        answers.read_exact(&mut length)?;
        result.resize(usize::from_ne_bytes(length), 0);
        answers.read_exact(&mut result)?;
        line.clear();
        write!(line, r#"{{"id":{id},"result":{{"content":[{{"text":"#)?;
        sonic_rs::to_writer(&mut line, simdutf8::basic::from_utf8(&result)?)?;
        line.extend_from_slice(b"}]}}\n");
        client.write_all(&line)?;
    }
    Ok(())
}

/// Stands for the thread that must stay free for deadlines and Pause while an action hangs.
fn serve(
    mut forwarder: &UnixStream,
    call: &Sender<Value>,
    answers: &Receiver<Vec<u8>>,
) -> Result<()> {
    rustix::net::sockopt::set_socket_send_buffer_size(forwarder, 1 << 20)?;
    for request in BufReader::new(forwarder).lines() {
        call.send(serde_json::from_str(&request?)?)?;
        let result = answers.recv()?;
        let length = result.len().to_ne_bytes();
        let sent = forwarder.write_vectored(&[IoSlice::new(&length), IoSlice::new(&result)])?;
        forwarder.write_all(&result[sent - length.len()..])?;
    }
    Ok(())
}

fn perform(
    record: &Record,
    calls: &Receiver<Value>,
    queued: &Receiver<(Effect, Work)>,
    answer: &Sender<Vec<u8>>,
) -> Result<()> {
    for (number, _call) in (0..).zip(calls) {
        let (effect, work) = queued.try_recv()?;
        let result = match effect {
            Effect::Reads => record.around_read(number, work),
            _ => record.around_change(number, work),
        };
        answer.send(result?)?;
    }
    Ok(())
}

struct Record {
    db: Connection,
    log: File,
    intake: File,
}

impl Record {
    fn create(path: &Path) -> Result<Self> {
        let db = Connection::open(path.with_extension("db"))?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             CREATE TABLE calls (call_id INTEGER UNIQUE, done INTEGER)",
        )?;
        let log = File::open(path.with_extension("db-wal"))?;
        let intake = File::create(path.with_extension("intake"))?;
        let record = Self { db, log, intake };
        // Until its log has reached its full size, syncs are slower.
        (-600..0).try_for_each(|number| record.begin(number))?;
        Ok(record)
    }

    fn begin(&self, call_id: i64) -> Result<()> {
        let mut insert = self.db.prepare_cached("INSERT INTO calls VALUES (?, 0)")?;
        Ok(insert.execute([call_id]).map(drop)?)
    }

    fn around_change(&self, call_id: i64, work: Work) -> Result<Vec<u8>> {
        self.begin(call_id)?;
        let result = work(&|| Ok(self.log.sync_data()?))?;
        let end = "UPDATE calls SET done = 1 WHERE rowid = last_insert_rowid()";
        self.db.prepare_cached(end)?.execute([])?;
        Ok(result)
    }

    fn around_read(&self, call_id: i64, work: Work) -> Result<Vec<u8>> {
        let find = "SELECT 1 FROM calls WHERE call_id = ?";
        ensure!(!self.db.prepare_cached(find)?.exists([call_id])?);
        (&self.intake).write_all(format!("begin {call_id}\n").as_bytes())?;
        let result = work(&|| Ok(()))?;
        (&self.intake).write_all(format!("end {call_id}\n").as_bytes())?;
        Ok(result)
    }
}
