//! Compiles kernels in batches, and reuses what is in memory or in the cache on disk.
//!
//! A compile has a large fixed cost, so units that share a source and options become one program.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use futures::FutureExt;
use futures::future::{BoxFuture, WeakShared, join, ready};
use indexmap::IndexMap;
use itertools::Itertools;
use lru::LruCache;
use tokio::task::spawn_blocking;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::compilers::{Build, Compilers};
use super::settings::Settings;
use crate::compile::{BuildError, Cache, Digest, Program, Target, Unit};
use crate::device::Discovery;
use crate::sync::lock;
use crate::vendor::Backend;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).expect("not zero");

/// The builds of one batch, in its order. The compile is cancelled when nobody waits for it.
type Batch = BoxFuture<'static, Arc<[Build]>>;

pub struct Builder {
    pub compilers: Compilers,
    pub warning: OnceLock<String>,
    cache: Option<Cache>,
    finished: Mutex<LruCache<Digest, Arc<Program>>>,
    /// The compiles in progress: for each unit's key, its batch and its index in that. The lock is
    /// held while a request is split into batches, so that identical GPUs share every compile.
    running: tokio::sync::Mutex<HashMap<Digest, (WeakShared<Batch>, usize)>>,
    stored: AtomicUsize,
    pub storing: TaskTracker,
}

/// What all the batches of one request have in common.
struct BuildRequest {
    builder: Arc<Builder>,
    backend: Arc<Discovery>,
    target: Target,
    cache: Option<Cache>,
}

impl Builder {
    pub fn new(settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self {
            cache: settings.cache.clone(),
            compilers: Compilers::new(settings),
            warning: OnceLock::new(),
            finished: Mutex::new(LruCache::new(REMEMBERED)),
            running: Default::default(),
            stored: AtomicUsize::new(0),
            storing: TaskTracker::new(),
        })
    }

    /// Starts whatever compiles `units` need, and returns a future for each.
    /// With `hurry`, the first unit is compiled first and alone.
    pub async fn start(
        self: &Arc<Self>,
        backend: Arc<Discovery>,
        target: &Target,
        units: &[Unit],
        hurry: bool,
    ) -> Vec<BoxFuture<'static, Build>> {
        if units.is_empty() {
            return Vec::new();
        }
        let toolchain = self.compilers.toolchain(&backend).await.ok();
        let keys = units.iter().map(|unit| unit.key(target, toolchain.as_ref())).collect_vec();
        let request = Arc::new(BuildRequest {
            builder: Arc::clone(self),
            backend,
            target: target.clone(),
            cache: toolchain.and(self.cache.clone()),
        });

        let mut running = self.running.lock().await;
        running.retain(|_, (batch, _)| batch.upgrade().is_some());
        let mut batches: HashMap<_, _> = keys
            .iter()
            .filter_map(|key| {
                running.get(key).and_then(|(batch, place)| Some((*key, (batch.upgrade()?, *place))))
            })
            .collect();
        let known = request
            .recall(
                keys.iter().filter(|key| !batches.contains_key(key)).copied().unique().collect(),
            )
            .await;

        let missing = keys
            .iter()
            .copied()
            .zip(units)
            .filter(|(key, _)| !known.contains_key(key) && !batches.contains_key(key));
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (key, unit) in missing.unique_by(|(key, _)| *key) {
            let alone = (hurry && key == keys[0]) || unit.kernels.is_empty() || unit.is_probe;
            groups
                .entry((&unit.input, &unit.options, alone.then_some(key)))
                .or_default()
                .push((key, unit.clone()));
        }
        let size = self.batch_size(target.backend, groups.values().map(Vec::len).sum());
        for members in groups
            .values()
            .flat_map(|group| group.chunks(group.len().div_ceil(group.len().div_ceil(size))))
        {
            let batch = Arc::clone(&request).spawn(members.to_vec()).shared();
            for (place, (key, _)) in members.iter().enumerate() {
                running.extend(batch.downgrade().map(|weak| (*key, (weak, place))));
                batches.insert(*key, (batch.clone(), place));
            }
        }
        let future = |key: &Digest| match batches.get(key).cloned() {
            Some((batch, place)) => batch.map(move |builds| builds[place].clone()).boxed(),
            None => ready(Ok(Arc::clone(&known[key]))).boxed(),
        };
        let usable =
            |build: Build| build.and_then(|program| program.refusal().map_or(Ok(program), Err));
        keys.iter().map(|key| future(key).map(usable).boxed()).collect()
    }

    /// Enough kernels to outweigh a program's fixed cost, but few enough to keep every compiler busy.
    fn batch_size(&self, backend: Backend, kernels: usize) -> usize {
        let smallest = if backend == Backend::Cuda { 8 } else { 48 };
        kernels.div_ceil(self.compilers.size).clamp(smallest, 128)
    }
}

impl BuildRequest {
    /// The programs that are in memory or on disk.
    async fn recall(&self, keys: Vec<Digest>) -> HashMap<Digest, Arc<Program>> {
        let remembered = |key| {
            lock(&self.builder.finished)
                .get(&key)
                .map(|program| (key, Arc::clone(program)))
                .ok_or(key)
        };
        let (mut known, missing): (HashMap<_, _>, Vec<_>) =
            keys.into_iter().map(remembered).partition_result();
        if let Some(cache) = self.cache.clone().filter(|_| !missing.is_empty()) {
            let loaded =
                spawn_blocking(move || cache.load(&missing).into_iter().zip(missing).collect_vec())
                    .await
                    .unwrap_or_default();
            for (program, key) in
                loaded.into_iter().filter_map(|(program, key)| Some((program?, key)))
            {
                lock(&self.builder.finished).put(key, Arc::clone(&program));
                known.insert(key, program);
            }
        }
        known
    }

    fn spawn(self: Arc<Self>, members: Vec<(Digest, Unit)>) -> Batch {
        let count = members.len();
        let task =
            AbortOnDropHandle::new(tokio::spawn(async move { self.compile(&members, true).await }));
        task.map(move |built| {
            built
                .unwrap_or_else(|error| vec![Err(BuildError::Toolchain(error.to_string())); count])
                .into()
        })
        .boxed()
    }

    /// Compiles the members as one program. If that fails, it splits them in half and tries again,
    /// to find which are at fault. `whole` is false for such halves.
    fn compile<'a>(
        &'a self,
        members: &'a [(Digest, Unit)],
        whole: bool,
    ) -> BoxFuture<'a, Vec<Build>> {
        let build = async move |kernels| {
            self.builder
                .compilers
                .build(&self.backend, &self.target, Unit { kernels, ..members[0].1.clone() })
                .await
        };
        Box::pin(async move {
            let built = build(
                members.iter().flat_map(|(_, unit)| &unit.kernels).unique().cloned().collect(),
            )
            .await;
            match &built {
                Ok(program) => self
                    .remember(members.iter().map(|(key, _)| *key).collect(), Arc::clone(program)),
                Err(BuildError::Toolchain(_)) => {}
                Err(_) if members.len() == 1 => {}
                // The usual failure is a typo that breaks every variant. If the source fails to
                // compile even with no kernels named, splitting is pointless.
                Err(_) if whole && build(Vec::new()).await.is_err() => {}
                Err(_) => {
                    let (front, back) = members.split_at(members.len() / 2);
                    let (front, back) =
                        join(self.compile(front, false), self.compile(back, false)).await;
                    return [front, back].concat();
                }
            }
            vec![built; members.len()]
        })
    }

    fn remember(&self, keys: Vec<Digest>, program: Arc<Program>) {
        const TRIM_EVERY: usize = 32;
        for key in &keys {
            lock(&self.builder.finished).put(*key, Arc::clone(&program));
        }
        let Some(cache) = self.cache.clone() else { return };
        let builder = Arc::clone(&self.builder);
        // Writing to the cache goes on in the background. `Engine::flush` waits for it.
        self.builder.storing.spawn_blocking(move || {
            let due = builder.stored.fetch_add(1, Ordering::Relaxed).is_multiple_of(TRIM_EVERY);
            if let Err(error) =
                cache.store(&keys, &program).and_then(|()| if due { cache.trim() } else { Ok(()) })
            {
                let _ = builder.warning.set(format!("compiled kernels cannot be cached: {error}"));
            }
        });
    }
}
