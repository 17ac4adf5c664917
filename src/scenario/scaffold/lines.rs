//! Lines of TOML, with comments on what is guessed.

use crate::text;

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn guessed(is_guess: bool, why: &str) -> String {
    match (is_guess, why) {
        (false, _) => String::new(),
        (true, "") => "guessed".into(),
        (true, why) => format!("guessed: {why}"),
    }
}

pub fn line(key: &str, value: &str, comment: &str) -> String {
    if comment.is_empty() {
        format!("{key} = {value}\n")
    } else {
        format!("{key} = {value} # {}\n", text::one_line(comment))
    }
}
