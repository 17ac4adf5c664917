//! Writing what buffers hold at the end of a case, for `run --save-buffers`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::Interpreter;
use crate::device::command::BufferId;
use crate::device::{Device, MemoryKind};
use crate::execute::Stop;
use crate::execute::contents::Readback;
use crate::scenario::expr::Buffer;
use crate::scenario::npy::{self, Shape};

impl Interpreter<'_, '_> {
    /// Saves the buffers that still exist. Virtual ones are left out, since they may be unmapped.
    pub(super) fn save_buffers(&mut self) -> Result<(), Stop> {
        let Some(folder) = self.save_to else { return Ok(()) };
        for id in (0..self.plan.buffers.len()).map(BufferId) {
            let planned = &self.plan.buffers[id.0];
            if self.live[id.0].is_some() && planned.memory != MemoryKind::Virtual {
                let contents = self.contents_at_rest(id)?;
                save(folder, &self.plan.scope.buffers[id.0], &contents, self.device)?;
            }
        }
        Ok(())
    }
}

/// Writes `NAME.npy` in `folder`. An earlier array there is replaced only once the new one is whole.
fn save(
    folder: &Path,
    buffer: &Buffer,
    contents: &Readback,
    device: &mut dyn Device,
) -> Result<(), Stop> {
    let &Buffer { ref name, kind, len, .. } = buffer;
    let path = folder.join(format!("{name}.npy"));
    let failure =
        |error: io::Error| Stop::Error(format!("cannot save {}: {error}", path.display()));
    let start = || {
        require_replaceable(&path)?;
        fs::create_dir_all(folder)?;
        // `tempfile` would make the file private. This gives it the permissions of any other new
        // file.
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let shape = buffer.shape.clone().unwrap_or_else(|| Shape::flat(kind, len));
        npy::write_header(&mut file, kind.scalar, &shape).map(|()| file)
    };
    let mut file = start().map_err(failure)?;
    contents.for_each_window(device, 0..len, kind.size(), |_, bytes| {
        file.write_all(bytes).map_err(failure)
    })?;
    file.persist(&path).map(drop).map_err(|error| failure(error.error))
}

fn require_replaceable(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    let mut start = [0; npy::MAGIC.len()];
    let is_array = metadata.is_file()
        && File::open(path)?.read_exact(&mut start).is_ok()
        && start == npy::MAGIC;
    if is_array { Ok(()) } else { Err(io::Error::other("something other than an array is there")) }
}
