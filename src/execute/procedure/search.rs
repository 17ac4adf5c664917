//! Finding a limit by trying.

use crate::execute::Stop;

/// Far beyond any GPU, so that the search ends even if nothing is ever refused.
const CEILING: u32 = 16 << 20;

/// The largest size that works, and what happens at the next size up.
pub struct FoundLimit {
    pub size: u32,
    pub beyond: String,
}

/// Doubles the size until an attempt fails, and then bisects. The limit that the device claims
/// plays no part. An attempt returns `None` if the size works, or else what happened.
pub fn search(
    mut attempt: impl FnMut(u32) -> Result<Option<String>, Stop>,
) -> Result<FoundLimit, Stop> {
    let mut works = 0;
    let mut fails = None;
    loop {
        let next = match fails {
            Some((size, beyond)) if size == works + 1 => {
                return Ok(FoundLimit { size: works, beyond });
            }
            Some((size, _)) => u32::midpoint(works, size),
            None if works >= CEILING => {
                return Ok(FoundLimit { size: works, beyond: "not tried".into() });
            }
            None => (works * 2).max(1024),
        };
        match attempt(next)? {
            None => works = next,
            Some(failure) => fails = Some((next, failure)),
        }
    }
}
