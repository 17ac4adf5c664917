//! Hashes of content.

use serde::Serialize;

/// A hash that stands for some content.
pub type Digest = blake3::Hash;

pub fn digest_of(value: &impl Serialize) -> Digest {
    let mut hasher = blake3::Hasher::new();
    rmp_serde::encode::write(&mut hasher, value).expect("plain data serialises");
    hasher.finalize()
}
