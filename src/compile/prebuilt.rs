//! Code objects that hipcc or nvcc built.

use itertools::Itertools;

use super::comgr::Comgr;
use super::elf::Elf;
use super::{BuildError, Kernel, Program, Target, amdgpu, cubin, mangled};
use crate::text;
use crate::vendor::Backend;

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();

/// The targets whose code `file` holds in a form that can be read.
pub fn targets(file: &[u8]) -> Vec<Target> {
    objects(file).into_iter().map(|(target, _)| target).collect()
}

/// Takes `kernels` from `file`, or all that it has if none is named.
pub fn read(
    file: &[u8],
    target: &Target,
    kernels: &[String],
    comgr: Option<&Comgr>,
) -> Result<Program, BuildError> {
    let unsupported = |reason| BuildError::Unsupported { reason, log: String::new() };
    let objects = objects(file);
    let Some((_, elf)) = objects.iter().find(|(built, _)| runs_on(built, target)) else {
        return match opaque_backend(file) {
            _ if !objects.is_empty() => {
                let built = objects.iter().map(|(target, _)| target).join(", ");
                Err(unsupported(format!("the code object is for {built}, not {target}")))
            }
            Some(backend) if backend == target.backend => Ok(opaque(file, kernels)),
            Some(backend) => {
                Err(unsupported(format!("the code object is for {}", backend.title())))
            }
            None => Err(BuildError::Toolchain(
                "the file is not a code object that hipcc or nvcc built".into(),
            )),
        };
    };
    let mut found = amdgpu::kernels(elf, comgr).unwrap_or_else(|| cubin::kernels(elf, ""));
    for kernel in &mut found {
        kernel.name = mangled::name(&kernel.symbol);
        if let Some(parameters) = &mut kernel.parameters {
            mangled::add_types(&kernel.symbol, parameters);
        }
    }
    let pick = |name: &String| {
        let compact = |name: &str| name.replace(' ', "");
        let kernel = found
            .iter()
            .find(|kernel| kernel.symbol == *name || compact(&kernel.name) == compact(name));
        let unknown = || BuildError::Rejected {
            log: text::unknown("kernel", name, found.iter().map(|kernel| &kernel.name)),
        };
        Ok(Kernel { name: name.clone(), ..kernel.ok_or_else(unknown)?.clone() })
    };
    let picked = kernels.iter().map(pick).collect::<Result<Vec<_>, BuildError>>()?;
    Ok(Program::new(
        elf.data().to_vec(),
        String::new(),
        if kernels.is_empty() { found } else { picked },
    ))
}

/// Whether code built for one target can load on another, leaving the last word to the runtime.
fn runs_on(built: &Target, target: &Target) -> bool {
    let generation = |target: &Target| {
        target
            .name
            .trim_start_matches("sm_")
            .trim_end_matches(char::is_alphabetic)
            .parse::<u32>()
            .ok()
    };
    let agrees = |feature| !target.name.contains(':') || target.name.contains(feature);
    match (generation(built), generation(target)) {
        (Some(built), Some(target)) => built / 10 == target / 10 && built <= target,
        _ => built.arch() == target.arch() && built.name.split(':').skip(1).all(agrees),
    }
}

fn objects(file: &[u8]) -> Vec<(Target, Elf<'_>)> {
    let describe = |bytes| {
        let elf = Elf::parse(bytes).ok()?;
        Some((Target::named(&amdgpu::target(&elf).or_else(|| cubin::target(&elf))?), elf))
    };
    unbundle(file).unwrap_or_else(|| vec![file]).into_iter().filter_map(describe).collect()
}

/// The entries of a bundle: a count, then each one's offset, size, and name with its length.
fn unbundle(file: &[u8]) -> Option<Vec<&[u8]>> {
    let mut header = file.strip_prefix(BUNDLE)?;
    let number = |header: &mut &[u8]| {
        usize::try_from(u64::from_le_bytes(header.split_off(..8)?.try_into().ok()?)).ok()
    };
    let count = number(&mut header)?;
    let entry = |_| {
        let (offset, size, name) =
            (number(&mut header)?, number(&mut header)?, number(&mut header)?);
        header = header.get(name..)?;
        file.get(offset..)?.get(..size)
    };
    (0..count).map(entry).collect()
}

/// The runtime that can load a container which hipscope does not look into.
fn opaque_backend(file: &[u8]) -> Option<Backend> {
    let is_ptx = str::from_utf8(file).is_ok_and(|text| text.contains(".entry"));
    let nvidia = (file.starts_with(FATBIN) || is_ptx).then_some(Backend::Cuda);
    nvidia.or(file.starts_with(COMPRESSED_BUNDLE).then_some(Backend::Hip))
}

fn opaque(file: &[u8], kernels: &[String]) -> Program {
    let kernels = kernels.iter().map(|name| Kernel {
        name: name.clone(),
        symbol: name.clone(),
        ..Kernel::default()
    });
    // The driver reads PTX as a C string.
    Program::new([file, &[0]].concat(), String::new(), kernels.collect())
}

#[cfg(test)]
mod tests {
    use proptest::sample::Index;

    use super::*;

    #[test]
    fn code_runs_only_on_a_matching_target() {
        let runs = |built, target| runs_on(&Target::named(built), &Target::named(target));
        assert!(
            runs("gfx90a", "gfx90a:sramecc+:xnack-")
                && runs("gfx90a:xnack-", "gfx90a:sramecc+:xnack-")
        );
        assert!(!runs("gfx90a:xnack+", "gfx90a:sramecc+:xnack-") && !runs("gfx942", "gfx90a"));
        assert!(runs("sm_80", "sm_86") && !runs("sm_86", "sm_80") && !runs("sm_80", "sm_90"));
    }

    /// The kernel of `dynamic-shared/static_floats=37`, as `inspect --save-code` writes it.
    const SAMPLES: [(&str, &[u8]); 2] = [
        ("gfx90a", include_bytes!("../../tests/code/gfx90a.hsaco")),
        ("sm_90", include_bytes!("../../tests/code/sm_90.cubin")),
    ];

    #[test]
    fn both_vendors_code_objects_describe_their_kernel() {
        for (target, file) in SAMPLES {
            let program = read(file, &Target::named(target), &[], None).unwrap();
            let [kernel] = &program.kernels[..] else { panic!("{:?}", program.kernels) };
            let places =
                kernel.parameters.iter().flatten().map(|it| (it.offset, it.size)).collect_vec();
            assert_eq!(
                (&*kernel.name, &places[..]),
                ("reverse_through_shared<37>", &[(0, 8), (8, 8), (16, 4)][..])
            );
            let read_only = kernel.parameters.iter().flatten().map(|it| it.read_only).collect_vec();
            assert_eq!(read_only, [true, false, false]);
            assert!((37 * 4..=160).contains(&kernel.metadata.static_shared.unwrap()), "{kernel:?}");
        }
    }

    proptest::proptest! {
        #[test]
        fn a_damaged_code_object_is_read_or_refused(
            (target, file) in proptest::sample::select(&SAMPLES),
            damage in proptest::collection::vec(proptest::arbitrary::any::<(Index, u8)>(), 1..24),
            cut in proptest::option::weighted(0.1, proptest::arbitrary::any::<Index>()),
        ) {
            let mut file = file.to_vec();
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
            file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
            match read(&file, &Target::named(target), &[], None) {
                Ok(program) => proptest::prop_assert_eq!(&program.code, &file),
                Err(error) => proptest::prop_assert!(error.to_string().contains("code object")),
            }
        }

        #[test]
        fn no_bundle_header_panics(words: Vec<u64>) {
            let file: Vec<u8> = BUNDLE.iter().copied().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect();
            proptest::prop_assert!(targets(&file).is_empty());
        }
    }
}
