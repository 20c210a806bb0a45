//! The record as a file for other programs.

use std::{io, io::Write, path::Path};

use super::{Failure, Record, word};
use crate::{
    control::{ActivityQuery, Entry, ExportFormat},
    home::replace_private,
};

const HEADINGS: [&str; 12] = [
    "id",
    "at",
    "agent",
    "action",
    "subject",
    "decision",
    "outcome",
    "errorCode",
    "errorMessage",
    "durationMs",
    "details",
    "callId",
];

impl Record {
    /// Returns how many entries it wrote.
    pub fn export(
        &self,
        query: &ActivityQuery,
        format: ExportFormat,
        path: &Path,
    ) -> io::Result<u32> {
        if let Err(error) = self.writer.lock().whole() {
            let why = format!("the record's newest entries would be missing ({error})");
            return Err(io::Error::other(why));
        }
        let mut count = 0;
        replace_private(path, |file| {
            let written = match format {
                ExportFormat::Jsonl => self.each(query, |detail| {
                    count += 1;
                    serde_json::to_writer(&mut *file, &detail)?;
                    Ok(writeln!(file)?)
                }),
                ExportFormat::Csv => self.write_csv(query, file, &mut count),
            };
            written.map_err(io::Error::other)
        })?;
        Ok(count)
    }

    fn write_csv(
        &self,
        query: &ActivityQuery,
        file: &mut dyn Write,
        count: &mut u32,
    ) -> Result<(), Failure> {
        // Without the mark, Excel reads the file in the system's legacy encoding.
        file.write_all("\u{feff}".as_bytes())?;
        let mut sheet = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::Always)
            .from_writer(file);
        sheet.write_record(HEADINGS)?;
        self.each::<Failure>(query, |detail| {
            *count += 1;
            Ok(sheet.write_record(cells(detail.entry).map(as_text))?)
        })?;
        Ok(sheet.flush()?)
    }
}

fn cells(entry: Entry) -> [String; HEADINGS.len()] {
    let facts: Vec<_> = entry
        .facts
        .iter()
        .map(|fact| format!("{}: {}", fact.label, fact.value))
        .collect();
    [
        entry.id.to_string(),
        entry.at.to_string(),
        entry.call.agent,
        entry.call.action,
        entry.call.subject,
        word(entry.decision).unwrap_or_default(),
        word(entry.outcome).unwrap_or_default(),
        word(entry.error_code).unwrap_or_default(),
        entry.error_message.unwrap_or_default(),
        entry
            .duration_ms
            .map(|ms| ms.to_string())
            .unwrap_or_default(),
        facts.join("\n"),
        entry.call_id.0,
    ]
}

/// Spreadsheets run a cell that starts like a formula. Where the list separator is `;`, they also
/// start a new cell after one, or after a line break, whatever the quotes say.
fn as_text(cell: String) -> String {
    let mut safe = String::with_capacity(cell.len());
    let mut at_start = true;
    for c in cell.chars() {
        if at_start && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            safe.push('\'');
        }
        at_start =
            matches!(c, ';' | '\n' | '\r' | '\t') || (at_start && (c.is_whitespace() || c == '"'));
        safe.push(c);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn no_cell_starts_a_formula() {
        for (cell, safe) in [
            ("ls -l a=b", "ls -l a=b"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", " '@SUM(A1)"),
            ("\t-2", "\t'-2"),
            ("a;=1+1", "a;'=1+1"),
            ("a\n+1", "a\n'+1"),
        ] {
            assert_eq!(as_text(cell.into()), safe);
        }
    }
}
