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
    let usable = objects.iter().filter(|(built, _)| built.runs_on(target));
    let Some((_, elf)) = usable.min_by_key(|(built, _)| built.is_generic()) else {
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

    /// The layout that Clang's guide to its offload bundler gives.
    fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
        const PAGE: usize = 4096;
        let mut header = [BUNDLE, &(entries.len() as u64).to_le_bytes()].concat();
        let mut contents = Vec::new();
        for (name, code) in entries {
            for number in [PAGE + contents.len(), code.len(), name.len()] {
                header.extend((number as u64).to_le_bytes());
            }
            header.extend(name.bytes());
            contents.extend(*code);
            contents.resize(contents.len().next_multiple_of(PAGE), 0);
        }
        header.resize(PAGE, 0);
        [header, contents].concat()
    }

    /// The gfx90a sample, with a note that names another target of the same length.
    fn retargeted(target: &str) -> Vec<u8> {
        let (_, file) = SAMPLES[0];
        let name = regex::bytes::Regex::new("amdhsa--gfx90a[-+:a-z]*").unwrap();
        let renamed = name.replace(file, format!("amdhsa--{target}").as_bytes());
        assert_eq!(renamed.len(), file.len());
        renamed.into_owned()
    }

    #[test]
    fn a_bundle_gives_each_target_its_own_code() {
        let gfx90a = SAMPLES[0].1;
        let gfx942 = retargeted("gfx942");
        let file = bundle(&[
            ("host-x86_64-unknown-linux-gnu-", &[]),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a", gfx90a),
            ("hipv4-amdgcn-amd-amdhsa--gfx942", &gfx942),
        ]);
        assert_eq!(targets(&file), ["gfx90a", "gfx942"].map(Target::named));
        let code = |target| read(&file, &Target::named(target), &[], None).map(|it| it.code);
        assert_eq!(code("gfx90a:sramecc+:xnack-").unwrap(), gfx90a);
        assert_eq!(code("gfx942").unwrap(), gfx942);
        assert_eq!(
            code("gfx1100").unwrap_err().to_string(),
            "the code object is for gfx90a, gfx942, not gfx1100"
        );
    }

    proptest::proptest! {
        #[test]
        fn a_damaged_code_object_is_read_or_refused(
            (target, file) in proptest::sample::select(&SAMPLES),
            damage in proptest::collection::vec(proptest::arbitrary::any::<(Index, u8)>(), 1..24),
            cut in proptest::option::weighted(0.1, proptest::arbitrary::any::<Index>()),
        ) {
            let mut file = file.to_vec();
            for (at, byte) in damage {
                *at.get_mut(&mut file) = byte;
            }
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
