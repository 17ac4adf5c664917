//! The other GPUs of the runtime, which a case may use beside its own.

use std::ptr;

use super::Gpu;
use super::api::Handle;
use crate::device::{DeviceError, Result};

impl Gpu {
    /// Sends the calls that follow to this GPU.
    pub(super) fn enter(&mut self, gpu: u16) -> Result<()> {
        if gpu == self.current {
            return Ok(());
        }
        self.require_gpu(gpu)?;
        self.make_current(gpu)?;
        if gpu != self.ordinal() && !self.case.visited.contains(&gpu) {
            self.case.visited.push(gpu);
        }
        Ok(())
    }

    pub(super) fn make_current(&mut self, gpu: u16) -> Result<()> {
        if self.is_amd() {
            self.api.set_device(gpu.into())?;
        } else {
            let context = self.context(gpu)?;
            // SAFETY: the context is retained, and is never released.
            unsafe { self.api.set_context(context) }?;
        }
        self.current = gpu;
        Ok(())
    }

    /// CUDA's context for a GPU.
    fn context(&mut self, gpu: u16) -> Result<Handle> {
        let context = self.contexts.entry(gpu).or_insert(ptr::null_mut());
        if context.is_null() {
            self.api.retain_context(context, gpu.into())?;
        }
        Ok(*context)
    }

    fn require_gpu(&self, gpu: u16) -> Result<()> {
        if usize::from(gpu) >= self.targets.len() {
            return Err(DeviceError::Unsupported(format!("this runtime has no GPU {gpu}")));
        }
        Ok(())
    }

    pub(super) fn enable_peer(&mut self, peer: u16) -> Result<()> {
        self.require_gpu(peer)?;
        if peer == self.ordinal() {
            return Err(DeviceError::Unsupported("a GPU is not its own peer".into()));
        }
        let mut can_access = 0;
        self.api.can_access_peer(&mut can_access, self.ordinal().into(), peer.into())?;
        if can_access == 0 {
            return Err(DeviceError::Unsupported(format!(
                "this GPU has no direct access to GPU {peer}"
            )));
        }
        self.enter(self.ordinal())?;
        if self.is_amd() {
            self.api.hip_enable_peer(peer.into(), 0)?;
        } else {
            let context = self.context(peer)?;
            // SAFETY: the peer's context is never released.
            unsafe { self.api.cuda_enable_peer(context, 0) }?;
        }
        self.case.enabled_peers.push(peer);
        Ok(())
    }

    pub(super) fn disable_peers(&mut self) {
        for peer in std::mem::take(&mut self.case.enabled_peers) {
            let _ = self.enter(self.ordinal());
            let _ = match self.contexts.get(&peer) {
                // SAFETY: the peer's context is never released.
                Some(context) => unsafe { self.api.cuda_disable_peer(*context) },
                None => self.api.hip_disable_peer(peer.into()),
            };
        }
    }
}
