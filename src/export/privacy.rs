//! Removing the user's identity from text that is meant to be posted in public.

use std::env;

/// The text without the user's home path and name, this host's name, or `host`.
pub fn anonymous(text: &str, host: &str) -> String {
    let home = env::home_dir()
        .into_iter()
        .flat_map(|home| [home.canonicalize().ok(), Some(home)])
        .flatten();
    let hosts = [crate::vendor::host_name(), host.to_owned()]
        .into_iter()
        .flat_map(|name| [name.clone(), name.split('.').next().unwrap_or_default().to_owned()]);
    let users = ["USER", "LOGNAME"].into_iter().filter_map(|name| env::var(name).ok());
    let users =
        users.chain(env::home_dir().and_then(|home| Some(home.file_name()?.to_str()?.to_owned())));
    let home = home.map(|home| (home.to_string_lossy().trim_end_matches('/').to_owned(), "~"));
    let secrets =
        home.chain(hosts.map(|name| (name, "<host>"))).chain(users.map(|name| (name, "<user>")));
    secrets
        .filter(|(secret, _)| !secret.is_empty())
        .fold(text.to_owned(), |text, (secret, mask)| hide(&text, &secret, mask))
}

/// Only whole words, so that a user called `max` leaves `maximum` alone.
fn hide(text: &str, secret: &str, mask: &str) -> String {
    let mut parts = text.split(secret);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let is_whole = !part.starts_with(char::is_alphanumeric)
            && (secret.starts_with('/') || !done.ends_with(char::is_alphanumeric));
        done + if is_whole { mask } else { secret } + part
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_hidden() {
        assert_eq!(
            hide("/scratch/max/maximum max_tests climax", "max", "<user>"),
            "/scratch/<user>/maximum <user>_tests climax"
        );
    }
}
