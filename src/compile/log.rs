//! What a compiler says, kept to a size that every case of a large scenario can have a copy of.

use std::io::{self, BufRead, BufReader, Read};

use crate::text;

/// Keeps the start, and as much again of the errors after that, which warnings must not crowd out.
pub(super) fn read(log: impl Read) -> io::Result<String> {
    read_within(log, 16 << 10)
}

pub(super) fn abridge(log: &str) -> String {
    read_within(log.as_bytes(), 2 << 10).unwrap_or_default()
}

fn read_within(log: impl Read, limit: usize) -> io::Result<String> {
    let (mut log, mut bytes) = (BufReader::new(log), Vec::new());
    let (mut start, mut errors, mut left_out) = (String::new(), String::new(), 0);
    while log.by_ref().take(limit as u64).read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        if start.len() < limit {
            start += &line;
        } else if errors.len() < limit && is_error(&line) {
            errors += &line;
        } else {
            left_out += bytes.len() as u64;
        }
        bytes.clear();
    }
    let kept = (start + &errors).trim_end_matches(['\0', '\n']).to_owned();
    Ok(if left_out == 0 { kept } else { format!("{kept}\n[{} left out]", text::size(left_out)) })
}

/// Loose on purpose, since the linker and the assembler have their own ways of saying it.
pub(super) fn is_error(line: &str) -> bool {
    line.contains("rror") || line.contains("Assembler")
}

pub(super) fn first_error(log: &str) -> &str {
    // The colon tells an error from a line such as `In file included from errors.h`.
    let find = |sign: &str| log.lines().find(|line| line.contains(sign));
    let line = find("error: ").or_else(|| find("error")).or_else(|| log.lines().next());
    line.unwrap_or("the compiler gave no reason")
}

/// `k.hip:3:7: error: …` or `k.hip(3): error: …`.
pub(super) fn is_located_error(line: &str) -> bool {
    line.split_once(": ").is_some_and(|(place, rest)| {
        place.trim_end_matches(')').ends_with(|c: char| c.is_ascii_digit())
            && rest.contains("error")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_any_number_of_warnings() {
        let log = read(
            (format!("{0}k:9: error: typo\n{0}", "k:1: warning: unused\n".repeat(9999))).as_bytes(),
        )
        .unwrap();
        assert_eq!(first_error(&log), "k:9: error: typo");
        assert!(log.len() < 17_000 && log.ends_with("KiB left out]"), "{log}");
    }
}
