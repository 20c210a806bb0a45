//! A unified diff of bounded size, in time that follows the change and not the file.

use std::{fmt::Write, time::Duration};

use similar::{Algorithm, ChangeTag, TextDiff};

const CONTEXT: usize = 3;
const MOST_BYTES: usize = 32 << 10;
/// How much of each side's changed stretch is compared.
const MOST_COMPARED: usize = 1 << 20;
/// How much of an unchanged line is shown, and of a changed one before the first difference.
const LONGEST_CONTEXT: usize = 400;
/// Past this the diff is still right, only longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

/// Up to here Hunt's algorithm is quickest for a rewrite. Its worst case grows with the square.
const FEW_LINES: usize = 300;

pub struct Diff {
    pub text: String,
    pub truncated: bool,
}

impl Diff {
    pub fn between(old: &str, new: &str) -> Self {
        if old == new {
            return Self {
                text: String::new(),
                truncated: false,
            };
        }
        let (prefix, suffix) = common_ends(old, new);
        let before = memchr::memrchr_iter(b'\n', &old.as_bytes()[..prefix]).nth(CONTEXT);
        let start = before.map_or(0, |at| at + 1);
        let after = memchr::memchr_iter(b'\n', &old.as_bytes()[old.len() - suffix..]).nth(CONTEXT);
        let unseen = after.map_or(0, |at| suffix - at - 1);
        // In a minified file the change can lie megabytes into its line.
        let far_in = prefix - start > 4 * LONGEST_CONTEXT * CONTEXT;
        let start = if far_in {
            old.floor_char_boundary(prefix - LONGEST_CONTEXT)
        } else {
            start
        };
        let skipped = memchr::memchr_iter(b'\n', &old.as_bytes()[..start]).count();
        let stretches = [old, new].map(|text| &text[start..text.len() - unseen]);
        let [old, new] = stretches.map(|text| &text[..text.floor_char_boundary(MOST_COMPARED)]);

        let mut truncated = far_in || stretches.iter().any(|text| text.len() > MOST_COMPARED);
        let mut text = String::new();
        let is_short = |text: &str| {
            memchr::memchr2_iter(b'\n', b'\r', text.as_bytes())
                .nth(FEW_LINES)
                .is_none()
        };
        let algorithm = match is_short(old) && is_short(new) {
            true => Algorithm::Hunt,
            false => Algorithm::Myers,
        };
        let lines = TextDiff::configure()
            .algorithm(algorithm)
            .timeout(PATIENCE)
            .diff_lines(old, new);
        'hunks: for hunk in lines.grouped_ops(CONTEXT) {
            let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else {
                continue;
            };
            let span = |start: usize, end: usize| {
                format!(
                    "{},{}",
                    skipped + start + usize::from(end > start),
                    end - start
                )
            };
            let removed = span(first.old_range().start, last.old_range().end);
            let added = span(first.new_range().start, last.new_range().end);
            let _ = writeln!(text, "@@ -{removed} +{added} @@");
            for change in hunk.iter().flat_map(|op| lines.iter_changes(op)) {
                if text.len() >= MOST_BYTES {
                    truncated = true;
                    break 'hunks;
                }
                let (sign, most) = match change.tag() {
                    ChangeTag::Equal => (' ', LONGEST_CONTEXT),
                    ChangeTag::Delete => ('-', MOST_BYTES / 4),
                    ChangeTag::Insert => ('+', MOST_BYTES / 4),
                };
                let line = change.value().trim_end_matches(['\r', '\n']);
                truncated |= line.len() > most && sign != ' ';
                let cut = if line.len() > most { "…" } else { "" };
                let _ = writeln!(
                    text,
                    "{sign}{}{cut}",
                    &line[..line.floor_char_boundary(most)]
                );
            }
        }
        Self { text, truncated }
    }

    /// For a person, who must know that they are not seeing everything.
    pub fn to_show(&self) -> Option<String> {
        let note = if self.truncated {
            "\\ The change is larger than what is shown here.\n"
        } else {
            ""
        };
        (!self.text.is_empty()).then(|| format!("{}{note}", self.text))
    }
}

/// How many bytes of whole characters two texts share at their start, and then at their end.
pub fn common_ends(old: &str, new: &str) -> (usize, usize) {
    const STRIDE: usize = 256;
    let (a, b) = (old.as_bytes(), new.as_bytes());
    let strides = a.chunks_exact(STRIDE).zip(b.chunks_exact(STRIDE));
    let mut prefix = strides.take_while(|(a, b)| a == b).count() * STRIDE;
    prefix += a[prefix..]
        .iter()
        .zip(&b[prefix..])
        .take_while(|(a, b)| a == b)
        .count();
    let prefix = old.floor_char_boundary(prefix);

    let (a, b) = (&a[prefix..], &b[prefix..]);
    let strides = a.rchunks_exact(STRIDE).zip(b.rchunks_exact(STRIDE));
    let mut suffix = strides.take_while(|(a, b)| a == b).count() * STRIDE;
    let backwards = a[..a.len() - suffix]
        .iter()
        .rev()
        .zip(b[..b.len() - suffix].iter().rev());
    suffix += backwards.take_while(|(a, b)| a == b).count();
    (
        prefix,
        old.len() - old.ceil_char_boundary(old.len() - suffix),
    )
}
