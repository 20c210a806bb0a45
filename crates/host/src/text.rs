//! Bytes to text, for files and command output alike.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// The detector is slow, and this much after the first non-ASCII byte settles its guess.
const SAMPLE: usize = 64 << 10;

/// The encoding of `bytes`, which start on a character and may end in the middle of one
/// unless they are `complete`.
pub fn detect(bytes: &[u8], complete: bool) -> &'static Encoding {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding;
    }
    let start = Encoding::ascii_valid_up_to(bytes);
    let end = bytes.len().min(start + SAMPLE);
    let complete = complete && end == bytes.len();
    let is_utf8 = str::from_utf8(&bytes[start..end])
        .map_or_else(|error| !complete && error.error_len().is_none(), |_| true);
    if is_utf8 {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], complete);
    detector.guess(None, Utf8Detection::Allow)
}

/// All of `bytes` as text, without a byte-order mark, and the encoding they were in.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, &'static Encoding) {
    let (text, encoding, _) = detect(bytes, true).decode(bytes);
    (text, encoding)
}

/// As `String::from_utf8`, and several times as fast on text that is not all ASCII.
#[allow(unsafe_code)]
pub fn from_utf8(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    if Encoding::utf8_valid_up_to(&bytes) < bytes.len() {
        return Err(bytes);
    }
    // SAFETY: all of it was just found valid.
    Ok(unsafe { String::from_utf8_unchecked(bytes) })
}
