//! The steps that are one HIP call each.

use super::cpp::identifier;
use super::writer::{Result, Writer};
use crate::device::command::{Access, BufferId, Call, Command, Region, Stream, Work};
use crate::scenario::expr::Expr;
use crate::scenario::recipe::{Action, Extent, Step};

impl Writer<'_, '_, '_> {
    pub fn call(
        &mut self,
        step: &Step,
        &Call { ref command, stream, .. }: &Call,
    ) -> Result<String> {
        let on = self.stream(stream);
        let range = |target, len: Option<&Expr>, region: &Region| {
            Result::Ok(format!("{}, {}", self.pointer(target)?, self.length(target, len, *region)?))
        };
        Ok(match (&step.action, command) {
            (Action::Launch(launch), Command::Launch(first)) => {
                return self.launch(launch, first, stream);
            }
            (Action::Copy { from, to, extent }, &Command::Copy { from: source, to: target }) => {
                self.copy((from, source), (to, target), extent, stream)?
            }
            (Action::Fill { target, byte, extent }, &Command::Fill { region, .. }) => {
                self.fill((target, region), byte.as_ref(), extent, stream)?
            }
            (_, Command::Record(event)) => format!("hipEventRecord({}, {on})", self.event(*event)),
            (_, Command::Wait(event)) => {
                format!("hipStreamWaitEvent({on}, {}, 0)", self.event(*event))
            }
            (_, Command::Synchronize(Work::Device)) => "hipDeviceSynchronize()".into(),
            (_, Command::Synchronize(Work::Stream(stream))) => {
                format!("hipStreamSynchronize({})", self.stream(Some(*stream)))
            }
            (_, Command::Synchronize(Work::Event(event))) => {
                format!("hipEventSynchronize({})", self.event(*event))
            }
            (_, Command::Replay(id)) => format!(
                "hipGraphLaunch({}_exec, {on})",
                identifier(&self.plan.graphs[id.0], id.0, "graph")
            ),
            (Action::Advise(target), Command::AdviseReadMostly(region)) => {
                format!(
                    "hipMemAdvise({}, hipMemAdviseSetReadMostly, DEVICE)",
                    range(target, None, region)?
                )
            }
            (Action::Prefetch { target, .. }, Command::Prefetch { region, to_host }) => {
                format!(
                    "hipMemPrefetchAsync({}, {}, {on})",
                    range(target, None, region)?,
                    if *to_host { "hipCpuDeviceId" } else { "DEVICE" }
                )
            }
            (Action::Map { target, len, backing }, Command::Map(region, id)) => {
                let name = identifier(&self.plan.backings[id.0], id.0, "backing");
                let call = format!(
                    "map_memory({}, {name}, {})",
                    range(target, len.as_ref(), region)?,
                    self.owner_of(*region)
                );
                if backing.is_none() {
                    self.lines.push(format!("hipMemGenericAllocationHandle_t {name} = nullptr;"));
                }
                call
            }
            (Action::Access { target, len, .. }, Command::SetAccess(region, access)) => {
                let flags = match access {
                    Access::None => "None",
                    Access::Read => "Read",
                    Access::ReadWrite => "ReadWrite",
                };
                format!(
                    "set_access({}, hipMemAccessFlagsProt{flags}, {})",
                    range(target, len.as_ref(), region)?,
                    self.owner_of(*region)
                )
            }
            (Action::Unmap { target, len }, Command::Unmap(region)) => {
                format!("hipMemUnmap({})", range(target, len.as_ref(), region)?)
            }
            (Action::EnablePeer(peer), _) => {
                format!("hipDeviceEnablePeerAccess({}, 0)", self.cpp(peer, None)?)
            }
            _ => unreachable!("no step gives {command:?}"),
        })
    }

    /// Each end is a pointer as the step writes it, with the region that it gave in the first round.
    fn copy(
        &self,
        (source, from): (&Expr, Region),
        (target, to): (&Expr, Region),
        extent: &Extent,
        stream: Option<Stream>,
    ) -> Result<String> {
        let (suffix, last) = self.async_parts(stream);
        let bytes = self.length(source, extent.len.as_ref(), from)?;
        let (source, target) = (self.pointer(source)?, self.pointer(target)?);
        let (from_gpu, to_gpu) = (self.owner_of(from), self.owner_of(to));
        Ok(if let Some(rows) = &extent.rows {
            let from_pitch = self.pitch(extent.from_pitch.as_ref(), &bytes, from)?;
            let to_pitch = self.pitch(extent.to_pitch.as_ref(), &bytes, to)?;
            let rows = self.cpp(rows, None)?;
            format!(
                "hipMemcpy2D{suffix}({target}, {to_pitch}, {source}, {from_pitch}, {bytes}, {rows}, hipMemcpyDefault{last})"
            )
        } else if from_gpu == to_gpu {
            format!("hipMemcpy{suffix}({target}, {source}, {bytes}, hipMemcpyDefault{last})")
        } else {
            format!(
                "hipMemcpyPeer{suffix}({target}, {to_gpu}, {source}, {from_gpu}, {bytes}{last})"
            )
        })
    }

    fn fill(
        &self,
        (target, region): (&Expr, Region),
        byte: Option<&Expr>,
        extent: &Extent,
        stream: Option<Stream>,
    ) -> Result<String> {
        let (suffix, last) = self.async_parts(stream);
        let bytes = self.length(target, extent.len.as_ref(), region)?;
        let target = self.pointer(target)?;
        let byte = byte.map_or(Ok("0".into()), |byte| self.cpp(byte, None))?;
        let Some(rows) = &extent.rows else {
            return Ok(format!("hipMemset{suffix}({target}, {byte}, {bytes}{last})"));
        };
        let pitch = self.pitch(extent.to_pitch.as_ref(), &bytes, region)?;
        let rows = self.cpp(rows, None)?;
        Ok(format!("hipMemset2D{suffix}({target}, {pitch}, {byte}, {bytes}, {rows}{last})"))
    }

    /// What a stream adds to a copy or a fill: a suffix to its name, and a last argument.
    fn async_parts(&self, stream: Option<Stream>) -> (&'static str, String) {
        match stream {
            Some(_) => ("Async", format!(", {}", self.stream(stream))),
            None => ("", String::new()),
        }
    }

    /// The GPU that holds the region.
    fn owner_of(&self, region: Region) -> String {
        let gpu = self.plan.buffers[region.start.buffer.0].gpu;
        gpu.map_or("DEVICE".into(), |gpu| gpu.to_string())
    }

    /// The bytes from one row to the next, which by default are the row's `width`.
    fn pitch(&self, pitch: Option<&Expr>, width: &str, region: Region) -> Result<String> {
        pitch.map_or(Ok(width.to_owned()), |pitch| self.bytes(pitch, region.start.buffer))
    }

    /// The bytes of `len` elements of a buffer.
    fn bytes(&self, len: &Expr, buffer: BufferId) -> Result<String> {
        let size = self.buffer(buffer).kind.size();
        Ok(if size == 1 {
            self.cpp(len, None)?
        } else {
            format!("{} * {size}", self.operand(len)?)
        })
    }

    /// The bytes in a region, which without `len` reaches to the end of its buffer.
    fn length(&self, pointer: &Expr, len: Option<&Expr>, region: Region) -> Result<String> {
        let id = region.start.buffer;
        let is_fixed = !self.names.0.keys().any(|name| pointer.mentions(name));
        match len {
            Some(len) => self.bytes(len, id),
            None if is_fixed || pointer.pointer_bases().len() > 1 => Ok(region.bytes.to_string()),
            None => Ok(format!(
                "(char*){} + {} - (char*)({})",
                self.name_of(id),
                self.buffer(id).bytes(),
                self.pointer(pointer)?
            )),
        }
    }
}
