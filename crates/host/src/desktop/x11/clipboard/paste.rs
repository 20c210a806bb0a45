//! Fetching another app's item.

use std::time::{Duration, Instant};

use deskhand_protocol::ErrorCode;
use x11rb::{
    CURRENT_TIME, NONE,
    protocol::{
        Event,
        xproto::{Atom, AtomEnum, ConnectionExt, GetPropertyReply, Property, Window},
    },
};

use crate::desktop::{
    backend::Clip,
    clipboard::refuse_if_concealed,
    x11::server::{Server, X, text},
};

const ANSWER_LIMIT: Duration = Duration::from_secs(4);
const MAX_BYTES: usize = 64 << 20;

fn wait_for<T>(server: &Server, wanted: impl Fn(Event) -> Option<T>) -> X<T> {
    let start = Instant::now();
    while let Some(left) = ANSWER_LIMIT.checked_sub(start.elapsed()) {
        if let Some(found) = server.next_event(left)?.and_then(&wanted) {
            return Ok(found);
        }
    }
    Err(ErrorCode::Failed
        .because("The app that holds the clipboard does not answer. Try again.")
        .into())
}

fn take_piece(server: &Server, inbox: Window, already: usize) -> X<GetPropertyReply> {
    let room = (MAX_BYTES.saturating_sub(already) / 4) as u32;
    let piece = server
        .conn
        .get_property(true, inbox, server.atoms.CLIPBOARD, AtomEnum::ANY, 0, room)?
        .reply()?;
    if piece.bytes_after > 0 {
        return Err(ErrorCode::Failed
            .because("The clipboard holds over 64 MiB. Save it as a file instead.")
            .into());
    }
    Ok(piece)
}

/// The item in one format, as the ICCCM has it transferred. `None` if its owner declines.
fn fetch(server: &Server, format: Atom) -> X<Option<Vec<u8>>> {
    let Server { conn, atoms, .. } = server;
    let window = server.hidden_window()?;
    let inbox = window.window();
    conn.convert_selection(
        inbox,
        atoms.CLIPBOARD,
        format,
        atoms.CLIPBOARD,
        CURRENT_TIME,
    )?;
    let delivered = wait_for(server, |event| match event {
        Event::SelectionNotify(notice) if notice.requestor == inbox => {
            Some(notice.property != NONE)
        }
        _ => None,
    })?;
    if !delivered {
        return Ok(None);
    }
    let first = take_piece(server, inbox, 0)?;
    if first.type_ != atoms.INCR {
        return Ok(Some(first.value));
    }
    let mut bytes = Vec::new();
    loop {
        wait_for(server, |event| {
            matches!(event, Event::PropertyNotify(notice) if notice.window == inbox && notice.state == Property::NEW_VALUE)
                .then_some(())
        })?;
        match take_piece(server, inbox, bytes.len())?.value {
            piece if piece.is_empty() => return Ok(Some(bytes)),
            piece => bytes.extend(piece),
        }
    }
}

fn formats(server: &Server) -> X<Vec<Atom>> {
    let bytes = fetch(server, server.atoms.TARGETS)?.unwrap_or_default();
    Ok(bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(Atom::from_ne_bytes)
        .collect())
}

pub fn is_concealed(server: &Server) -> X<bool> {
    Ok(formats(server)?.contains(&server.atoms.PASSWORD_HINT))
}

pub fn read(server: &Server) -> X<Option<Clip>> {
    let atoms = &server.atoms;
    let texts = [
        atoms.UTF8_STRING,
        atoms.PLAIN_UTF8,
        AtomEnum::STRING.into(),
        atoms.PLAIN_TEXT,
    ];
    let offered = formats(server)?;
    refuse_if_concealed(offered.contains(&atoms.PASSWORD_HINT))?;
    let preferred = texts.into_iter().chain([atoms.PNG, atoms.JPEG, atoms.BMP]);
    for format in preferred.filter(|format| offered.contains(format)) {
        let Some(bytes) = fetch(server, format)? else {
            continue;
        };
        if texts.contains(&format) {
            return Ok(Some(Clip::Text(text(&bytes, format))));
        }
        return Ok(Some(super::picture(&bytes)?));
    }
    Ok(None)
}
