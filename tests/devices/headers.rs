//! The user's own headers, on each compiler.

use crate::{On, tests};

tests! {
    Nothing headers_are_included_as_a_compiler_would,
    Nothing a_change_to_a_header_reaches_the_kernel,
    Nothing an_error_names_the_header_and_its_line,
}

/// Each header adds its own share to `sum`, so a lost or repeated one changes the result.
const MAIN: &str = r#"#pragma once
#include "k.hip"
__global__ void k(int* out) {
    int sum = -111114;
    /* a comment first */ #include "left/once.h"
    #include "left/../left/once.h"
    #include "right/once.h"
    #include "looks_guarded.h"
    #include "looks_guarded.h"
    #include "guarded.h"
    #include "guarded.h"
    #undef GUARD
    #include "guarded.h"
    #include "recursive.h"
    #include "empty.h"
    const char* text = R"(
    #include "guarded.h")";
    out[threadIdx.x] = sum + (text[15] == 'g' ? 0 : 1);
}"#;

fn headers_are_included_as_a_compiler_would(on: &On) {
    on.home.kernel("k", "", MAIN);
    for (name, text) in [
        ("left/once.h", "#pragma once\n#include \"share.h\""),
        ("right/once.h", "#pragma once\n#include \"share.h\""),
        ("left/share.h", "sum += 1;"),
        ("right/share.h", "sum += 20;"),
        ("looks_guarded.h", "#ifndef SHARE\n#define SHARE 50\n#endif\nsum += SHARE;"),
        ("guarded.h", "#ifndef GUARD\n#define GUARD\nsum += 500;\n#endif"),
        (
            "recursive.h",
            "#ifndef AGAIN\n#define AGAIN\n#include \"recursive.h\"\n#else\nsum += 110000;\n#endif",
        ),
        ("empty.h", ""),
    ] {
        on.home.write(name, text);
    }
    assert_eq!(on.run("k.toml").exits(0).statuses(), ["pass"]);
}

fn a_change_to_a_header_reaches_the_kernel(on: &On) {
    let source = "/**/ #include \"value.h\"\n__global__ void k(int* out) { out[threadIdx.x] = V; }";
    on.home.kernel("k", "", source);
    for (value, status) in [(7, "pass"), (8, "fail")] {
        on.home.write("value.h", format!("#define V {value}"));
        assert_eq!(on.run("k.toml").statuses(), [status]);
    }
}

fn an_error_names_the_header_and_its_line(on: &On) {
    let source = "#include \\\n\"errors.h\"\n__global__ void k(int* out) { *out = second; }";
    on.home.kernel("k", "", source);
    on.home.write("errors.h", "#include \"sub/b.h\"");
    on.home.write("sub/b.h", "\n__device__ int f() { return first; }");
    let result = on.run("k.toml").results().remove(0);
    let [header, main] =
        if on.is("cuda") { ["sub/b.h(2)", "k.hip(3)"] } else { ["sub/b.h:2:", "k.hip:3:"] };
    assert!(result["reason"].to_string().contains(header), "{result}");
    assert!(result["log"].to_string().contains(main), "{result}");
}
