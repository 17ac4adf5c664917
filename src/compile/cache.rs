//! Compiled programs on disk.
//!
//! A program is stored once, under the hash of its bytes, and each variant that it serves has a
//! small file that points to it. Files appear by rename and are verified when read, so many
//! processes can share the folder and a damaged entry is merely a miss.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Digest, Program};

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    max_size: u64,
}

impl Cache {
    pub fn new(folder: &Path, max_size: u64) -> Self {
        Self { folder: folder.join("kernels"), max_size }
    }

    /// The program for each key, if there is one. Keys that share a program share one read.
    pub fn load(&self, keys: &[Digest]) -> Vec<Option<Arc<Program>>> {
        let mut read = HashMap::new();
        let mut lookup = |key: &Digest| {
            let name =
                Digest::from_slice(&touch_and_read(&self.path(key, "variant")).ok()?).ok()?;
            let (keys, program) =
                read.entry(name).or_insert_with(|| self.read_program(name)).as_ref()?;
            keys.contains(key).then(|| Arc::clone(program))
        };
        keys.iter().map(&mut lookup).collect()
    }

    fn read_program(&self, name: Digest) -> Option<(Vec<Digest>, Arc<Program>)> {
        let bytes = touch_and_read(&self.path(&name, "program")).ok()?;
        (blake3::hash(&bytes) == name).then(|| rmp_serde::from_slice(&bytes).ok())?
    }

    pub fn store(&self, keys: &[Digest], program: &Program) -> io::Result<()> {
        let bytes = rmp_serde::to_vec(&(keys, program)).map_err(io::Error::other)?;
        let name = blake3::hash(&bytes);
        fs::create_dir_all(&self.folder)?;
        self.write(&self.path(&name, "program"), &bytes)?;
        keys.iter().try_for_each(|key| self.write(&self.path(key, "variant"), name.as_bytes()))
    }

    /// A small result that was worked out from a program, if there is a sound one.
    pub fn load_value<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        let bytes = touch_and_read(&self.path(key, "value")).ok()?;
        let (hash, value) = bytes.split_first_chunk()?;
        (blake3::keyed_hash(key.as_bytes(), value) == Digest::from_bytes(*hash))
            .then(|| rmp_serde::from_slice(value).ok())?
    }

    pub fn store_value(&self, key: &Digest, value: &impl Serialize) -> io::Result<()> {
        let value = rmp_serde::to_vec_named(value).map_err(io::Error::other)?;
        let hash = blake3::keyed_hash(key.as_bytes(), &value);
        fs::create_dir_all(&self.folder)?;
        self.write(&self.path(key, "value"), &[hash.as_bytes(), &value[..]].concat())
    }

    /// Removes the least recently used files until the rest fit the limit.
    pub fn trim(&self) -> io::Result<()> {
        const BLOCK: u64 = 4096;
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().next_multiple_of(BLOCK), entry.path()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut kept = 0;
        for (_, size, path) in files.iter().rev() {
            kept += size;
            if kept > self.max_size {
                // Another process may be trimming too.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, name: &Digest, extension: &str) -> PathBuf {
        self.folder.join(format!("{name}.{extension}"))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }
}

fn touch_and_read(path: &Path) -> io::Result<Vec<u8>> {
    // A read-only cache is still worth reading.
    let _ = File::open(path)?.set_modified(SystemTime::now());
    fs::read(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(max_size: u64) -> (tempfile::TempDir, Cache, [Digest; 2]) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), max_size);
        let keys = [blake3::hash(b"a"), blake3::hash(b"b")];
        cache.store(&keys, &Program::new(vec![7; 100], "log".into(), Vec::new())).unwrap();
        (folder, cache, keys)
    }

    #[test]
    fn variants_share_one_program() {
        let (_folder, cache, [a, b]) = filled(1 << 20);
        let [Some(first), Some(second), None] = &cache.load(&[a, b, blake3::hash(b"c")])[..] else {
            panic!("two hits and a miss")
        };
        assert!(Arc::ptr_eq(first, second));
        assert_eq!(first.code, [7; 100]);
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (_folder, cache, [key, _]) = filled(1 << 20);
        let pointer = cache.path(&key, "variant");
        let program =
            cache.path(&Digest::from_slice(&fs::read(&pointer).unwrap()).unwrap(), "program");
        for path in [pointer, program] {
            let whole = fs::read(&path).unwrap();
            for at in 0..whole.len() {
                let mut flipped = whole.clone();
                flipped[at] ^= 1;
                for damaged in [&flipped[..], &whole[..at]] {
                    fs::write(&path, damaged).unwrap();
                    assert!(cache.load(&[key])[0].is_none());
                }
            }
            fs::write(&path, whole).unwrap();
            assert!(cache.load(&[key])[0].is_some());
        }
    }

    #[test]
    fn trimming_keeps_to_the_limit() {
        let (_folder, cache, _) = filled(8192);
        cache.trim().unwrap();
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 2);
    }
}
