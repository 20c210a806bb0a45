//! What a command prints: kept within a limit, and turned into text.

use std::collections::VecDeque;

use deskhand_protocol::actions::shell::Printed;
use tokio::io::AsyncReadExt;

use super::process::{self, Output};

/// Output longer than this is given all its room at once.
const SHORT: usize = 16 << 10;

/// The first and last bytes of a stream of any length.
pub struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    length: u64,
}

impl HeadAndTail {
    pub fn new(limit: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            limit,
            length: 0,
        }
    }

    /// Reads a stream to its end, and its head straight into place.
    pub async fn fill(&mut self, stream: Option<Output>) {
        let Some(mut stream) = stream else { return };
        for room in [SHORT.min(self.limit), self.limit] {
            self.head.reserve_exact(room - self.head.len());
            while self.head.len() < room {
                let mut part = (&mut stream).take((room - self.head.len()) as u64);
                let Ok(count @ 1..) = part.read_buf(&mut self.head).await else {
                    return;
                };
                self.length += count as u64;
            }
        }
        process::drain(Some(stream), |bytes| self.push(bytes)).await;
    }

    fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend_from_slice(head);
        keep_latest(&mut self.tail, tail, self.limit / 2);
    }

    /// Text for at most `limit` of the bytes, and how many were left out.
    fn into_text(self, limit: usize) -> (String, u64) {
        let mut kept = self.head;
        kept.extend(self.tail);
        if self.length <= limit as u64 {
            return (
                crate::text::from_utf8(kept).unwrap_or_else(|bytes| text(&bytes)),
                0,
            );
        }
        let head = without_cut_end(&kept[..limit - limit / 2]);
        let tail = without_cut_start(&kept[kept.len() - limit / 2..]);
        let omitted = self.length - (head.len() + tail.len()) as u64;
        let (head, tail) = (text(head), text(tail));
        let gap = format!("[{omitted} bytes omitted; raise maxBytes or send the output to a file]");
        (format!("{head}\n{gap}\n{tail}"), omitted)
    }
}

pub fn keep_latest(kept: &mut VecDeque<u8>, bytes: &[u8], limit: usize) {
    let bytes = &bytes[bytes.len().saturating_sub(limit)..];
    kept.drain(..(kept.len() + bytes.len()).saturating_sub(limit));
    kept.extend(bytes);
}

/// Both streams within one limit. Each gets half, and what the other does not use.
pub fn printed(stdout: HeadAndTail, stderr: HeadAndTail, limit: usize) -> Printed {
    let share = |other: &HeadAndTail| limit - other.length.min(limit as u64 / 2) as usize;
    let (for_stdout, for_stderr) = (share(&stderr), share(&stdout));
    let (stdout, from_stdout) = stdout.into_text(for_stdout);
    let (stderr, from_stderr) = stderr.into_text(for_stderr);
    let omitted = from_stdout + from_stderr;
    Printed {
        stdout,
        stderr,
        truncated: omitted > 0,
        omitted_bytes: (omitted > 0).then_some(omitted),
    }
}

/// One command's output can come from several programs and files, each with its own encoding.
pub fn text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) if encoding_rs::Encoding::for_bom(bytes).is_some() => {
            crate::text::decode(bytes).0.into_owned()
        }
        Err(_) => by_line(bytes, legacy::decoder(bytes)),
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn by_line(bytes: &[u8], legacy: impl Fn(&[u8]) -> String) -> String {
    let mut text = String::with_capacity(bytes.len());
    for line in lines(bytes) {
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(_) => text.push_str(&legacy(line)),
        }
    }
    text
}

/// Without the first part of a character whose rest is not there.
pub fn without_cut_end(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len() - cut_end(bytes, |line| legacy::decoder(bytes)(line))]
}

fn cut_end(bytes: &[u8], legacy: impl FnOnce(&[u8]) -> String) -> usize {
    let line = &bytes[memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)..];
    match str::from_utf8(line) {
        Ok(_) => 0,
        Err(error) if error.error_len().is_none() => line.len() - error.valid_up_to(),
        Err(_) => legacy(line).ends_with(char::REPLACEMENT_CHARACTER).into(),
    }
}

/// Without the last part of a UTF-8 character whose start is not there.
pub fn without_cut_start(bytes: &[u8]) -> &[u8] {
    let continues = |byte: &&u8| **byte & 0xC0 == 0x80;
    let rest = &bytes[bytes.iter().take(3).take_while(continues).count()..];
    let line = lines(rest).next().unwrap_or_default();
    match str::from_utf8(line) {
        Err(error) if error.error_len().is_some() || error.valid_up_to() == 0 => bytes,
        _ => rest,
    }
}

/// Output that is not UTF-8 came from a file, and is read as that file would be.
#[cfg(unix)]
mod legacy {
    pub fn decoder(output: &[u8]) -> impl Fn(&[u8]) -> String {
        let foreign = super::lines(output).filter(|line| str::from_utf8(line).is_err());
        let encoding = crate::text::detect(&foreign.collect::<Vec<_>>().concat(), false);
        move |line| encoding.decode_without_bom_handling(line).0.into_owned()
    }
}

/// Output that is not UTF-8 is in the code page that a new console starts with.
#[cfg(windows)]
mod legacy {
    use windows::Win32::Globalization::{
        CP_OEMCP, MB_ERR_INVALID_CHARS, MULTI_BYTE_TO_WIDE_CHAR_FLAGS, MultiByteToWideChar,
    };

    pub fn decoder(_output: &[u8]) -> impl Fn(&[u8]) -> String {
        |line| {
            let exact = |bytes| convert(bytes, MB_ERR_INVALID_CHARS);
            let but_last = line.split_last().map_or(line, |(_, rest)| rest);
            let cut = || Some(exact(but_last)? + "\u{fffd}");
            let lossy = || convert(line, MULTI_BYTE_TO_WIDE_CHAR_FLAGS(0));
            exact(line).or_else(cut).or_else(lossy).unwrap_or_default()
        }
    }

    #[allow(unsafe_code)]
    fn convert(bytes: &[u8], flags: MULTI_BYTE_TO_WIDE_CHAR_FLAGS) -> Option<String> {
        let mut wide = vec![0; bytes.len()];
        // SAFETY: both buffers are slices, passed with their lengths.
        let count = unsafe { MultiByteToWideChar(CP_OEMCP, flags, bytes, Some(&mut wide)) };
        let wide = wide.get(..usize::try_from(count).ok()?)?;
        (count > 0 || bytes.is_empty()).then(|| String::from_utf16_lossy(wide))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BIG5: &[u8] = b"\xA4\xA4\xA4\xE5";

    fn code_page_950(bytes: &[u8]) -> String {
        encoding_rs::BIG5.decode(bytes).0.into_owned()
    }

    #[test]
    fn utf8_and_the_console_code_page_both_read_right_even_when_split() {
        let mixed = [BIG5, b"\r\n", "中文\r\n".as_bytes(), BIG5].concat();
        assert_eq!(by_line(&mixed, code_page_950), "中文\r\n中文\r\n中文");
        for whole in [[BIG5, b"\n"].concat(), "中文\n".into()] {
            for split in 0..=whole.len() {
                let ready = split - cut_end(&whole[..split], code_page_950);
                let (first, second) = whole.split_at(ready);
                let read = by_line(first, code_page_950) + &by_line(second, code_page_950);
                assert_eq!(read, "中文\n", "{whole:x?} split at {split}");
            }
        }
    }

    #[test]
    fn a_quiet_stream_leaves_its_share_to_the_other() {
        let stream = |text: String| {
            let mut stream = HeadAndTail::new(20);
            text.as_bytes().chunks(7).for_each(|part| stream.push(part));
            stream
        };
        let whole = printed(stream("a".repeat(17)), stream("err".into()), 20);
        assert_eq!((whole.stdout.len(), whole.truncated), (17, false));
        for length in [6, 7, 9, 100] {
            let long = "中".repeat(length) + "END";
            let cut = printed(stream(long), stream("err".into()), 20);
            let omitted = 3 * length as u64 - 12;
            assert_eq!((cut.omitted_bytes, &*cut.stderr), (Some(omitted), "err"));
            assert!(cut.stdout.starts_with(&format!("中中中\n[{omitted} bytes")));
            assert!(cut.stdout.ends_with("]\n中END"), "{}", cut.stdout);
        }
    }
}
