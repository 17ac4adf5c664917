use std::io::{self, Write};

use itertools::Itertools;
use proptest::sample::Index;
use tempfile::NamedTempFile;

use super::*;
use crate::compile::{BuildError, Program, Target};

/// The kernel of `dynamic-shared/static_floats=37`, as `inspect --save-code` writes it.
const GFX90A: &[u8] = include_bytes!("../../../tests/code/gfx90a.hsaco");
const SM_90: &[u8] = include_bytes!("../../../tests/code/sm_90.cubin");
const REVERSE: &str = "reverse_through_shared<37>";

/// From `sevens.cu`.
const PTX: &[u8] = include_bytes!("../../../tests/code/sevens.ptx");
const LZ4_FATBIN: &[u8] = include_bytes!("../../../tests/code/lz4.fatbin");
const ZSTD_FATBIN: &[u8] = include_bytes!("../../../tests/code/zstd.fatbin");

const PAGE: usize = 4096;

fn open(bytes: &[u8]) -> io::Result<(NamedTempFile, Binary)> {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Binary::open(file.path()).map(|binary| (file, binary))
}

fn program(bytes: &[u8], target: &str, kernels: &[&str]) -> Result<Program, BuildError> {
    let (_file, binary) = open(bytes).unwrap();
    let kernels = kernels.iter().map(ToString::to_string).collect_vec();
    binary.program(&Target::named(target), &kernels, None)
}

fn places(program: &Program) -> Vec<(usize, usize)> {
    program.kernels[0].parameters.iter().flatten().map(|it| (it.offset, it.size)).collect()
}

/// The layout that Clang's guide to its offload bundler gives.
fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut header = [&bundle::MAGIC[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut contents = Vec::new();
    for (id, code) in entries {
        for number in [PAGE + contents.len(), code.len(), id.len()] {
            header.extend((number as u64).to_le_bytes());
        }
        header.extend(id.bytes());
        contents.extend(*code);
        contents.resize(contents.len().next_multiple_of(PAGE), 0);
    }
    header.resize(PAGE, 0);
    [header, contents].concat()
}

/// Version 1 uses zlib here, and the others zstd. `len` is the size that the header claims.
fn compressed(version: u16, bundle: &[u8], len: u64) -> Vec<u8> {
    let stream = if version == 1 {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bundle).unwrap();
        encoder.finish().unwrap()
    } else {
        zstd::encode_all(bundle, 1).unwrap()
    };
    let sizes = match version {
        1 => (len as u32).to_le_bytes().to_vec(),
        2 => [stream.len() as u32 + 24, len as u32].map(u32::to_le_bytes).concat(),
        _ => [stream.len() as u64 + 32, len].map(u64::to_le_bytes).concat(),
    };
    let method = u16::from(version != 1);
    [&b"CCOB"[..], &version.to_le_bytes(), &method.to_le_bytes(), &sizes, &[0; 8], &stream].concat()
}

/// The gfx90a sample, with other text of the same length.
fn altered(pattern: &str, replacement: &str) -> Vec<u8> {
    let pattern = regex::bytes::Regex::new(pattern).unwrap();
    let altered = pattern.replace_all(GFX90A, replacement.as_bytes());
    assert!(altered.len() == GFX90A.len() && altered != GFX90A);
    altered.into_owned()
}

fn two_targets() -> Vec<u8> {
    bundle(&[
        ("host-x86_64-unknown-linux-gnu-", &[]),
        ("hipv4-amdgcn-amd-amdhsa--gfx942", &altered("--gfx90a", "--gfx942")),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a", GFX90A),
    ])
}

#[test]
fn both_vendors_code_objects_describe_their_kernel() {
    for (target, file) in [("gfx90a", GFX90A), ("sm_90", SM_90)] {
        let program = program(file, target, &[REVERSE]).unwrap();
        assert_eq!(places(&program), [(0, 8), (8, 8), (16, 4)]);
        let kernel = &program.kernels[0];
        let read_only = kernel.parameters.iter().flatten().map(|it| it.read_only).collect_vec();
        assert_eq!(read_only, [true, false, false]);
        assert!((37 * 4..=160).contains(&kernel.metadata.static_shared.unwrap()), "{kernel:?}");
    }
}

#[test]
fn a_bundle_gives_each_target_its_own_code_however_it_is_compressed() {
    let plain = two_targets();
    let versions = [1, 2, 3].map(|version| compressed(version, &plain, plain.len() as u64));
    for file in versions.iter().chain([&plain]) {
        assert_eq!(open(file).unwrap().1.targets(), ["gfx90a", "gfx942"].map(Target::named));
        let code = |target| program(file, target, &[REVERSE]).map(|it| it.code);
        assert_eq!(code("gfx90a:sramecc+:xnack-").unwrap(), GFX90A);
        assert_eq!(code("gfx942").unwrap(), altered("--gfx90a", "--gfx942"));
        assert_eq!(
            code("gfx1100").unwrap_err().to_string(),
            "the code object is for gfx90a, gfx942, not gfx1100"
        );
    }
}

#[test]
fn a_kernel_is_found_in_whichever_part_has_it() {
    const OTHER: &str = "forward_through_shared<37>";
    let other = altered("reverse_", "forward_");
    let parts = [two_targets(), bundle(&[("hip-amdgcn-amd-amdhsa-gfx90a", &other)])];
    for version in [1, 2, 3] {
        let mut file = Vec::new();
        for part in parts.iter().chain(&parts) {
            file.resize(file.len().next_multiple_of(PAGE), 0);
            file.extend(compressed(version, part, part.len() as u64));
        }
        let (_file, binary) = open(&file).unwrap();
        let kernels = binary.kernels(None).unwrap();
        let found = kernels.iter().map(|kernel| (&*kernel.name, &*kernel.parts)).collect_vec();
        assert_eq!(found, [(REVERSE, &[0, 2][..]), (OTHER, &[1, 3])]);

        assert_eq!(program(&file, "gfx90a", &[OTHER]).unwrap().code, other);
        let error = |target, kernels| program(&file, target, kernels).unwrap_err().to_string();
        assert_eq!(error("gfx942", &[OTHER]), "the code object is for gfx90a, not gfx942");
        assert!(error("gfx90a", &[OTHER, REVERSE]).contains("in different code objects"));
    }
}

#[test]
fn a_fatbin_gives_machine_code_where_it_can_and_otherwise_ptx() {
    let targets = |file| open(file).unwrap().1.targets().iter().join(" ");
    assert_eq!(targets(LZ4_FATBIN), "sm_80 sm_90a compute_80");
    assert_eq!(targets(ZSTD_FATBIN), "sm_90 compute_90");
    assert_eq!(targets(PTX), "compute_80");
    for (file, target, is_cubin) in [
        (LZ4_FATBIN, "sm_86", true),
        (LZ4_FATBIN, "sm_120", false),
        (ZSTD_FATBIN, "sm_90", true),
        (ZSTD_FATBIN, "sm_100", false),
        (PTX, "sm_90", false),
    ] {
        let program = program(file, target, &["mixed", "k"]).unwrap();
        assert_eq!(program.code.starts_with(b"\x7fELF"), is_cubin, "{target}");
        assert_eq!(places(&program), [(0, 8), (8, 1), (16, 16), (32, 4)]);
        let [mixed, k] = &program.kernels[..] else { panic!("{:?}", program.kernels) };
        assert_eq!(mixed.metadata.max_threads, Some(128));
        assert_eq!(k.parameters.iter().flatten().join(", "), "pointer to 32-bit integer");
        assert!(k.listing.contains(", 7;") && k.listing.ends_with("ret;\n"), "{}", k.listing);
    }
    assert!(matches!(program(LZ4_FATBIN, "sm_75", &["k"]), Err(BuildError::Unsupported { .. })));
}

#[test]
fn a_small_file_that_claims_to_be_huge_is_refused_unread() {
    let mut huge = bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx90a", GFX90A)]);
    // The entry's offset, which is how much has to be decompressed before it.
    huge[32..40].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    // The first entry's size after decompression.
    let mut fatbin = LZ4_FATBIN.to_vec();
    fatbin[72..80].copy_from_slice(&u64::MAX.to_le_bytes());
    for file in [compressed(3, &huge, 1 << 41), fatbin] {
        assert!(open(&file).unwrap_err().to_string().contains("this one claims more"));
    }
}

#[test]
fn a_file_that_was_rebuilt_is_not_read_by_its_old_table() {
    let (mut file, binary) = open(GFX90A).unwrap();
    file.write_all(&[0]).unwrap();
    assert!(binary.kernels(None).unwrap_err().to_string().contains("changed"));
}

proptest::proptest! {
    #[test]
    fn a_damaged_file_is_read_or_refused(
        file in proptest::sample::select(vec![
            GFX90A.to_vec(),
            SM_90.to_vec(),
            PTX.to_vec(),
            LZ4_FATBIN.to_vec(),
            ZSTD_FATBIN.to_vec(),
            two_targets(),
            compressed(3, &two_targets(), two_targets().len() as u64),
        ]),
        reach in proptest::sample::select(&[160, usize::MAX]),
        damage in proptest::collection::vec(proptest::arbitrary::any::<(Index, u8)>(), 1..12),
        cut in proptest::option::weighted(0.1, proptest::arbitrary::any::<Index>()),
    ) {
        let mut file = file;
        let reach = reach.min(file.len());
        for (at, byte) in damage {
            *at.get_mut(&mut file[..reach]) = byte;
        }
        file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
        let Ok((_file, binary)) = open(&file) else { return Ok(()) };
        for target in binary.targets() {
            for kernel in binary.kernels(Some(&target)).unwrap_or_default() {
                let symbols = [kernel.symbol];
                if let Ok(program) = binary.program(&target, &symbols, None) {
                    proptest::prop_assert_eq!(&program.kernels[0].symbol, &symbols[0]);
                }
            }
        }
    }
}
