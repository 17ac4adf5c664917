//! Checks every signature, constant and offset against the vendors' own headers, by having a C++
//! compiler assert each one. `.ci/headers` fetches the headers.

use std::collections::HashSet;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use itertools::Itertools;
use regex::Regex;

use super::api::{
    AccessDescription, Api, BackingProperties, Location, PointerInfo, PropertyBytes, RowCopy,
};
use super::nvml::Nvml;
use super::runtime::{ARCH_R0000, ARCH_R0600};
use crate::compile::{Comgr, Rtc};
use crate::device::error::NAMES;

/// The headers are read as C, to leave out the overloads that would make a name ambiguous.
const OPENING: &str = "
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <tuple>
#undef __cplusplus
#define _Bool bool
// Declares each symbol under its own name, rather than as a macro for its latest version.
#define __CUDA_API_VERSION_INTERNAL
template <class F> struct Of;
template <class R, class... A> struct Of<R(A...)> {
  static constexpr size_t count = sizeof...(A), result_size = sizeof(R);
  template <size_t I> using At = std::tuple_element_t<I, std::tuple<A...>>;
};
template <class T> constexpr bool points_to(size_t size) {
  return std::is_same_v<T, void*> || (std::is_pointer_v<T> && sizeof(std::remove_pointer_t<T>) == size);
}
";

fn signature(symbol: &str, parameters: &[(usize, &str)]) -> Vec<String> {
    let written = |spelling: &str| match spelling.strip_prefix("&mut ")? {
        "c_int" | "c_uint" | "f32" | "[c_int; 2]" => Some(4),
        "[u8; 16]" => Some(16),
        "[u64; 3]" => Some(24),
        "PropertyBytes" | "PointerInfo" => None,
        _ => Some(8),
    };
    let each = parameters.iter().enumerate().flat_map(|(index, (size, spelling))| {
        let theirs = format!("Of<decltype({symbol})>::At<{index}>");
        let is_pointer = spelling.starts_with(['&', '*'])
            || ["Handle", "HostFunction", "Strings", "Read", "Print", "Annotate"]
                .contains(spelling);
        let kind = (*spelling != "Address")
            .then(|| format!("std::is_pointer_v<{theirs}> == {is_pointer}"));
        [
            Some(format!("sizeof({theirs}) == {size}")),
            kind,
            written(spelling).map(|size| format!("points_to<{theirs}>({size})")),
        ]
    });
    each.flatten()
        .chain([
            format!("Of<decltype({symbol})>::count == {}", parameters.len()),
            format!("Of<decltype({symbol})>::result_size == sizeof(int)"),
        ])
        .collect()
}

/// Each name of either vendor, with what must be true of it.
fn claims() -> Vec<(String, String)> {
    let mut claims = Vec::new();
    for (symbols, parameters) in
        [Api::SIGNATURES, Rtc::SIGNATURES, Comgr::SIGNATURES, Nvml::SIGNATURES].concat()
    {
        claims.extend(symbols.iter().flat_map(|symbol| {
            signature(symbol, parameters).into_iter().map(|claim| (symbol.to_string(), claim))
        }));
    }
    // As `comgr.rs` declares its callbacks.
    let callbacks = [
        "uint64_t(*)(uint64_t, char*, uint64_t, void*)",
        "void(*)(const char*, void*)",
        "void(*)(uint64_t, void*)",
    ];
    for (callback, index) in callbacks.iter().zip(1..) {
        let symbol = "amd_comgr_create_disassembly_info";
        claims.push((
            symbol.into(),
            format!("std::is_same_v<Of<decltype({symbol})>::At<{index}>, {callback}>"),
        ));
    }
    let mut equal = |name: String, value: &str| {
        claims.push((name.clone(), format!("(long long){name} == {}ll", value.replace('_', ""))))
    };

    let sources = [
        include_str!("memory.rs"),
        include_str!("transfer.rs"),
        include_str!("module.rs"),
        include_str!("stream.rs"),
        include_str!("graph.rs"),
        include_str!("grain.rs"),
        include_str!("nvml.rs"),
        include_str!("virtual_memory.rs"),
        include_str!("../launch.rs"),
    ]
    .concat();
    for found in Regex::new(r"const \w+: \w+ = (?:Self\()?([-\w]+)\)?; // (.+)")
        .unwrap()
        .captures_iter(&sources)
    {
        let names = found[2]
            .split(' ')
            .flat_map(|name| [name.to_owned(), name.replace("HIP_FUNC", "CU_FUNC")])
            .dedup();
        for name in names {
            equal(name, &found[1]);
        }
    }
    // 912 is CUDA's number for a bad cluster size, and HIP has another.
    for (code, name) in NAMES.iter().filter(|(code, _)| *code != 912) {
        equal(format!("hipError{name}"), &code.to_string());
    }

    let mut fields = Vec::new();
    for (numbers, names) in include_str!("../../../assets/properties.toml")
        .lines()
        .filter_map(|line| line.split_once("} # "))
    {
        for (key, name) in names.split(' ').filter_map(|name| name.split_once(':')) {
            let number = numbers
                .split(&format!("{key} = "))
                .nth(1)
                .and_then(|rest| rest.split(',').next())
                .unwrap();
            match key {
                "hip" => equal(format!("hipDeviceAttribute{name}"), number),
                "cuda" => equal(format!("CU_DEVICE_ATTRIBUTE_{name}"), number),
                _ => fields.push(format!("offsetof(hipDeviceProp_tR0600, {name}) == {number}")),
            }
        }
    }
    fields.push(format!("offsetof(hipDeviceProp_tR0600, gcnArchName) == {ARCH_R0600} && sizeof(hipDeviceProp_tR0600) == {}", size_of::<PropertyBytes>()));
    claims.extend(layouts());
    claims.extend(fields.into_iter().map(|claim| ("hipDeviceProp_tR0600".into(), claim)));
    claims
}

/// The structs that are passed to a runtime, each with its size and some offsets.
fn layouts() -> Vec<(String, String)> {
    let backing = [
        ("type", offset_of!(BackingProperties, kind)),
        ("location", offset_of!(BackingProperties, location)),
    ];
    let access = [
        ("location", offset_of!(AccessDescription, location)),
        ("flags", offset_of!(AccessDescription, flags)),
    ];
    let location = [("type", offset_of!(Location, kind)), ("id", offset_of!(Location, id))];
    let rows = [
        ("srcMemoryType", offset_of!(RowCopy, from.memory_type)),
        ("srcDevice", offset_of!(RowCopy, from.address)),
        ("srcPitch", offset_of!(RowCopy, from.pitch)),
        ("dstDevice", offset_of!(RowCopy, to.address)),
        ("WidthInBytes", offset_of!(RowCopy, width)),
        ("Height", offset_of!(RowCopy, height)),
    ];
    // The runtime fills in only as much of this one as it is told there is room for.
    let pointer_info = format!(
        "offsetof(hsa_amd_pointer_info_t, type) == {} && offsetof(hsa_amd_pointer_info_t, global_flags) == {}",
        offset_of!(PointerInfo, kind),
        offset_of!(PointerInfo, flags)
    );
    let mut claims = vec![("hsa_amd_pointer_info_t".to_owned(), pointer_info)];
    for (names, size, fields) in [
        ("hipMemAllocationProp CUmemAllocationProp", size_of::<BackingProperties>(), &backing[..]),
        ("hipMemAccessDesc CUmemAccessDesc", size_of::<AccessDescription>(), &access),
        ("hipMemLocation CUmemLocation", size_of::<Location>(), &location),
        ("CUDA_MEMCPY2D", size_of::<RowCopy>(), &rows),
    ] {
        for name in names.split(' ') {
            let offsets = fields
                .iter()
                .map(|(field, offset)| format!("offsetof({name}, {field}) == {offset}"));
            claims.extend(
                offsets
                    .chain([format!("sizeof({name}) == {size}")])
                    .map(|claim| (name.to_owned(), claim)),
            );
        }
    }
    claims
}

/// Returns the names that this release lacks.
fn check(release: &str, headers: &[&str], prefixes: &[&str], more: &str) -> Vec<String> {
    let root = Path::new(&env::var_os("HIPSCOPE_HEADERS").expect("HIPSCOPE_HEADERS")).join(release);
    let find = |header: &&str| {
        let mut found =
            glob::glob(&format!("{}/**/include/**/{header}", root.display())).unwrap().flatten();
        found.next().unwrap_or_else(|| panic!("{release} has no {header}"))
    };
    let files: Vec<PathBuf> = headers.iter().map(find).collect();
    let declared: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let words: HashSet<_> = declared.split(|c: char| !c.is_alphanumeric() && c != '_').collect();

    let relevant = claims()
        .into_iter()
        .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        // The bindings leave out this struct's anonymous union.
        .filter(|(name, _)| (release, name.as_str()) != ("hip-10.0", "hipMemAllocationProp"));
    let (checked, absent): (Vec<_>, Vec<_>) =
        relevant.partition(|(name, _)| words.contains(name.as_str()));
    assert!(checked.len() > 300, "{release}: {}", checked.len());

    let includes = files.iter().map(|file| format!("#include \"{}\"", file.display())).join("\n");
    let claims = checked
        .iter()
        .map(|(_, claim)| claim.as_str())
        .chain([more])
        .map(|claim| format!("  if (!({claim})) return puts(\"{claim}\");"))
        .join("\n");
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("abi.cpp");
    let program = folder.path().join("abi");
    fs::write(
        &source,
        format!("#include <stdio.h>\n{OPENING}\n{includes}\nint main() {{\n{claims}\n}}\n"),
    )
    .unwrap();
    let folders = files
        .iter()
        .filter_map(|file| file.ancestors().find(|folder| folder.ends_with("include")))
        .map(|folder| format!("-I{}", folder.display()));
    let built = Command::new("c++")
        .args(["-std=c++17", "-w", "-fpermissive", "-D__HIP_PLATFORM_AMD__", "-o"])
        .args([&program, &source])
        .args(folders)
        .output()
        .unwrap();
    assert!(built.status.success(), "{release}: {}", String::from_utf8_lossy(&built.stderr));
    let ran = Command::new(program).output().unwrap();
    assert!(
        ran.status.success(),
        "{release}: this does not hold: {}",
        String::from_utf8_lossy(&ran.stdout)
    );
    absent.into_iter().map(|(name, _)| name).unique().collect()
}

#[test]
#[ignore = "needs the vendors' headers"]
fn rocm_is_called_as_its_headers_declare() {
    let headers = [
        "hip/hip_runtime_api.h",
        "hip/driver_types.h",
        "hip/hiprtc.h",
        "amd_comgr.h",
        "hsa/hsa_ext_amd.h",
    ];
    let prefixes = ["hip", "HIP", "amd_comgr", "hsa", "HSA"];
    let old_layout = format!(
        "offsetof(hipDeviceProp_t, gcnArchName) == {ARCH_R0000} && sizeof(hipDeviceProp_t) <= {}",
        size_of::<PropertyBytes>()
    );
    let oldest = check("hip-5.7", &headers, &prefixes, &old_layout);
    let is_recent = |name: &&String| {
        ["Library", "Kernel", "R0600", "DeviceAttribute", "ClusterSize"]
            .iter()
            .any(|it| name.contains(it))
    };
    assert_eq!(oldest.iter().find(|name| !is_recent(name)), None);
    for release in ["hip-6.4", "hip-7.2"] {
        assert_eq!(
            check(release, &headers, &prefixes, "true").iter().find(|name| !oldest.contains(name)),
            None
        );
    }
    // The bindings leave HSA out, and know the properties only by the name that a macro gives them.
    // The last call came after 10.0, and hipscope only looks whether it is there.
    assert_eq!(
        check("hip-10.0", &["bindings.h"], &prefixes[..3], "true"),
        ["hipGetDevicePropertiesR0600", "hipKernelSetAttributeForDevice"]
    );
}

#[test]
#[ignore = "needs the vendors' headers"]
fn cuda_is_called_as_its_headers_declare() {
    let check = |release| {
        check(
            release,
            &["cuda.h", "nvrtc.h", "nvml.h"],
            &["cu", "CU", "nvrtc", "nvml", "NVML"],
            "CUDA_ERROR_INVALID_CLUSTER_SIZE == 912",
        )
    };
    assert_eq!(check("cuda-12").iter().find(|name| !name.contains("DEVICE_ATTRIBUTE")), None);
    assert_eq!(check("cuda-13"), [""; 0]);
}
