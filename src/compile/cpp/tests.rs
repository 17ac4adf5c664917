//! What is kept of a program, and what is learned from it.

use itertools::Itertools;

use super::{CppType, DeviceCode, SourceKernel};
use crate::compile::{Code, Files, Input, Source, Unit};

fn load(files: &[(&str, &str)]) -> Source {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Source::load(Files::Disk, &folder.path().join(files[0].0), &[], true).unwrap()
}

fn device_code(files: &[(&str, &str)], options: &[&str]) -> DeviceCode {
    let unit = Unit {
        input: Input::new(Code::Source(load(files))),
        options: options.iter().map(ToString::to_string).collect(),
        kernels: vec!["k".into()],
        is_probe: false,
    };
    DeviceCode::of(unit.input.source().unwrap(), &unit)
}

fn words(text: &str) -> String {
    text.lines().filter(|line| !line.starts_with("#line")).flat_map(str::split_whitespace).join(" ")
}

/// What stands between `«` and `»` must go, and the rest stay, on its line.
#[track_caller]
fn assert_trimmed(marked: &str) {
    let program = marked.replace(['«', '»'], "") + "\nint main() {}";
    let main = device_code(&[("k.hip", &program)], &["-DOP=chosen"]).main;
    let line_breaks = |gone: &str| "\n".repeat(gone.matches('\n').count());
    let parts = marked.split(['«', '»']).enumerate();
    let expected =
        parts.map(|(index, it)| if index % 2 == 0 { it.into() } else { line_breaks(it) });
    let expected: String = expected.collect();
    let mut found = main.lines().skip_while(|line| !line.starts_with("#line")).skip(1).map(words);
    let found = found.join("\n");
    assert_eq!(found.trim_end(), expected.lines().map(words).join("\n").trim_end());
}

#[test]
fn only_what_the_kernel_uses_stays() {
    for marked in [
        "«void k(std::vector<int>& data) { data.clear(); }»\n__global__ void k(int* data) {}",
        "«std::string data;» const int n = 2, m[2] = {1, 2}; __global__ void k(int data) { m; }",
        "«__global__ void other() { tex2D(); }» «__device__ int unused;» __global__ void k() {}",
        "enum class A : char { x }; enum { y = 1 << 2, z }; «enum B { w };» __global__ void k(A a) { z; }",
        "typedef struct { int x; } P; using Q = P*; typedef int (*F)(Q); «typedef FILE L;» __global__ void k(F) {}",
        "const int size(4); «const char* name(int);» __global__ void k() { size; }",
        "__device__ int f(); __global__ void k() { f(); } __device__ int f() { return 1; }",
        "«__device__ int x() { return 1; }» __global__ void k() { threadIdx.x; }",
        "__device__ void chosen() {} «__device__ void other() {}» __global__ void k() { OP(); }",
        "constexpr int n = 1; static_assert(n > 0, \"\"); «static_assert(sizeof(FILE));» __global__ void k() { n; }",
        "«TEST(Suite, name) { run(); }» «REGISTER(thing)»\n__global__ void k() {}",
    ] {
        assert_trimmed(marked);
    }
}

#[test]
fn classes_and_templates_lose_only_their_host_code() {
    for marked in [
        "struct S : B<int> { int a{1}; «S() : a{2}, b(3) { cout; }» «~S();» S(const S&) = default;
         public: __device__ int operator()(int) const { return 1; } }; «S::~S() {}» __global__ void k(S) {}",
        "template <class T, int N = (1 > 0)> struct V { __device__ T get(); };
         template <class T, int N> __device__ T V<T, N>::get() {} template <> struct V<V<int>> {};
         «struct Derived : V<int> { FILE file; };» __global__ void k(V<int>) {}",
        "struct A {}; «struct B {};» __device__ A operator+(A, A) {} «__device__ B operator<(B, B) {}»
         «ostream& operator<<(ostream&, A) {}» __global__ void k(A) {}",
        "template <class T> __global__ __launch_bounds__(64) void k(T) {} template __global__ void k<int>(int);
         «template <class T> void run(T t) { k<<<1, 1>>>(t); } template void run<int>(int);»",
    ] {
        assert_trimmed(marked);
    }
}

#[test]
fn namespaces_and_conditions_keep_their_shape() {
    for marked in [
        "namespace a::b { «void f() {}» inline namespace c { const int n = 1; } } using namespace a::b;
         «using namespace std::chrono; namespace fs = std::filesystem;» extern \"C\" { __global__ void k() { n; } }",
        "namespace a { «struct hash {};» } namespace b { struct S {}; const int n = 1; } namespace c { const int m = 1; }
         inline namespace v1 { const int o = 1; } using namespace c; __global__ void k(b::S, int hash) { m + o + b::n; }",
        "#ifdef A\n«void f(int) {»\n#else\n«void f() {»\n#endif\n«}» __global__ void k() {}",
        "#ifdef A\n__global__ void k(int) {\n#else\n__global__ void k() {\n#endif\n} «void f() {}»",
        "#if 0\n} it's no code {\n#endif\n«void f() {\n#pragma unroll\n}»\n#pragma pack(1)\n__global__ void k() {}",
        "«void f() {»\n#if A\n«if (a) {»\n#endif\n#if !A\n«if (b) {»\n#endif\n«} }» __global__ void k() {}",
        "#if A\n#define F one\n#else\n#define F two\n#endif\n__device__ int one, x; __device__ int two; __global__ void k() { F; }",
    ] {
        assert_trimmed(marked);
    }
}

#[test]
fn macros_are_seen_through() {
    for marked in [
        "#ifndef __HIPCC__\n#define HD\n#define __device__\n#else\n#define HD __device__\n#endif\nHD int f(); «HD int g();» __global__ void k() { f(); }",
        "#define OPEN namespace n {\n#define CLOSE }\nOPEN «void f() {}» CLOSE __global__ void k() {}",
        "#define DEFINE(n) __device__ int op_##n() {}\n#define CALL(n) op_##n()\nDEFINE(a) «DEFINE(b)» __global__ void k() { CALL(a); }",
        "#define ALL(X) X(a) X(b)\n#define X(n) void n() {}\n«ALL(X)»\n#undef X\n#define X(n) __device__ int n##_;\nALL(X) __global__ void k() { a_, b_; }",
        "#define f f\n#define g(x) g(x) h\n#define h(x) g\n«void i() { f; g(1)(2)(3); }» __global__ void k() {}",
    ] {
        assert_trimmed(marked);
    }
    let both =
        "#define BOTH(n) __global__ void n() { 1e-3 >> 2; } void run() { n<<<1, 1>>>(); }\nBOTH(k)";
    let main = device_code(&[("k.hip", both)], &[]).main;
    assert_eq!(words(main.lines().last().unwrap()), "__global__ void k ( ) { 1e-3 >> 2 ; }");
}

#[test]
fn a_source_without_host_code_is_left_as_it_is() {
    let text =
        "inline int unmarked() { return 1; } int counter;\n__device__ int unused() { return 2; }
        __global__ void other() {} __global__ void k() { unmarked(); }";
    assert_eq!(device_code(&[("k.hip", text)], &[]).main, load(&[("k.hip", text)]).text);
}

#[test]
fn headers_are_trimmed_too_and_only_needed_libraries_stay() {
    let main = "#include <vector>\n#include <cub/cub.cuh>\n#include <thrust/sort.h>\n#include \"gone.h\"
        #define T one\n#include \"twice.h\"\n#undef T\n#define T two\n#include \"twice.h\"
        __global__ void k() { cub::Sum(); two();\n#include \"part.h\"\n}\n#include \"host.h\"\nint main() { thrust::sort(); }";
    let twice = "__device__ void T() {} void host() {}";
    let host = "#error no system\nvoid open();";
    let code = device_code(
        &[("k.cu", main), ("twice.h", twice), ("part.h", "int a;"), ("host.h", host)],
        &[],
    );
    let includes = code.main.lines().filter(|line| line.contains("include <")).collect_vec();
    assert_eq!(includes, ["#include <cub/cub.cuh>"]);
    let headers = code.headers.iter().map(|header| words(&header.text)).collect_vec();
    assert_eq!(headers, ["__device__ void T() {}", "int a;", ""]);
}

#[test]
fn an_unknown_name_is_explained() {
    let main = "#include \"gone.h\"\n#include <unistd.h>\nint size; __global__ void k() { size; } int main() {}";
    let explain = |log: &str| device_code(&[("k.cu", main)], &[]).left_out.explain(log.into());
    assert!(explain("error: 'size' was not declared").contains("`size` belongs to the host"));
    assert!(explain("error: 'other' was not declared").contains("from gone.h, give"));
    assert_eq!(explain("error: expected ';'"), "error: expected ';'");
}

fn kernels(text: &str) -> Vec<SourceKernel> {
    load(&[("k.hip", text)]).kernels(&["-DCHOSEN".into()], None)
}

#[test]
fn kernels_are_named_as_their_launches_name_them() {
    for (text, expected) in [
        ("// __global__ void no()\n__global__ void __launch_bounds__(64) a(int*) {}", "a"),
        ("namespace n { namespace { static __global__ void a(); __global__ void a() {} } }", "n::a"),
        ("#ifdef CHOSEN\n__global__ void a() {}\n#else\n__global__ void b() {}\n#endif", "a"),
        (
            "template <class T> __global__ void a(T); template <> __global__ void a<int>(int) {}
             void f() { hipLaunchKernel((const void*)a<int>, 1, 1, list, 0, 0); }",
            "a<int>",
        ),
        ("#define K(n) __global__ void op_##n() {}\nK(a) K(b)", "op_a op_b"),
        ("template <class T, int Block> __global__ void a(T) {}", "a<float, 256>?"),
        ("template <class T> __global__ void a(const T* p) {} void f() { unsigned *x, *y; a<<<1, 1>>>(y); }", "a<unsigned>"),
        (
            "template <class T, bool B, int N = 3> __global__ void a() {}
             template <class U> void run() { using V = U; a<V, (sizeof(U) > 4)><<<1, 1>>>(); }
             int main() { run<float>(); run<long long>(); }",
            "a<float, false, 3> a<long long, true, 3>",
        ),
        (
            "namespace n { template <class> struct S {}; enum E { x, y }; template <E e, class F> __global__ void a() {}
             void f() { hipLaunchKernelGGL(HIP_KERNEL_NAME(a<y, S<int>>), 1, 1, 0, 0); } }",
            "n::a<n::y, n::S<int>>",
        ),
    ] {
        let show = |it: &SourceKernel| it.name.clone() + if it.is_name_guessed { "?" } else { "" };
        assert_eq!(kernels(text).iter().map(show).join(" "), expected, "{text}");
    }
}

#[test]
fn a_launch_is_followed_back_through_variables_and_calls() {
    let text = "#define TILE 8
        __global__ void k(const float* in, int w, float scale) { threadIdx.y; }
        void run(float* data, int width, int height) {
            dim3 block(TILE, TILE / 2), grid;
            grid.x = ceil_div(width, block.x);
            grid.y = (int)ceil(height / (float)block.y);
            k<<<grid, block, block.x * sizeof(double)>>>(data, width, -0.5f);
        }
        int main(int, char** argv) {
            const int w = atoi(argv[1]), h = 1 << 10;
            float* d;
            CHECK(cudaMalloc((void**)&d, w * h * sizeof(float)));
            run(d, w, h);
        }";
    let [kernel] = &kernels(text)[..] else { panic!() };
    assert_eq!(kernel.place, "k.hip:2");
    assert_eq!(kernel.launch_place.as_deref(), Some("k.hip:7"));
    assert_eq!((&kernel.block[..], kernel.is_block_guessed), (&[8, 4][..], false));
    assert_eq!(kernel.grid.iter().flatten().join(", "), "(w + 7) / 8, (h + 3) / 4");
    assert_eq!(kernel.shared.iter().join(""), "64");
    let integers = kernel.parameters.iter().flat_map(|it| &it.integer).join(", ");
    assert_eq!(integers, "w * h * 4, w");
    assert_eq!(kernel.parameters[2].float, Some(-0.5));
    assert_eq!((kernel.variables["w"], kernel.variables["h"]), (None, Some(1024)));
}

/// The grid `g` after `statements`, with 1000 for `n`. `None` if it takes a guess.
fn grid_after(statements: &str) -> Option<Vec<i64>> {
    let text = format!(
        "struct P {{ int a, b; }}; struct Q {{ int c, d; Q(int d, int c); }};
        int total = 1; void grow(int& it) {{ total++; }} __global__ void k() {{}}
        int main(int argc, char** argv) {{ int n = 1000; {statements}; k<<<g, 1>>>(); }}"
    );
    let kernel = kernels(&text).remove(0);
    kernel.grid?.iter().map(|size| size.value_with(&|name| kernel.variables[name])).collect()
}

#[test]
fn changes_to_a_variable_are_followed() {
    for (statements, expected) in [
        ("int g = n / 256; if (n % 256) g++", 4),
        ("int g = n / 250; if (n % 250 != 0) { g += 1; }", 4),
        ("int g = n; g *= sizeof(float); --g; g >>= 1", 1999),
        ("int g = n; if (g > 64) g = 64", 64),
        ("int g = 3; if (n < 5) g = 7", 3),
        ("int g; if (n % 256 == 0) g = n / 256; else g = n / 256 + 1", 4),
        ("int g = 3; { int g = 5; g++; } for (int g = 0; g < 9; g++) {}", 3),
        ("int g = 3; if (argc > 1) g = atoi(argv[1])", 3),
        ("int g = 3; if (argc) g = 4; else", 3),
        ("for (int g = 8; g > 0; g /= 2)", 8),
        ("dim3 g(n / 256); if (n % 256) g.x++", 4),
        ("P p{2, 3}; p.b *= 2; P q = p; int g = q.b", 6),
        ("P p = {.b = 7}; int g = p.b", 7),
        ("P p; p.a = 9; int g = p.a", 9),
    ] {
        let statements = match statements {
            open if open.starts_with("for") || open.ends_with("else") => {
                format!("{open} k<<<g, 1>>>()")
            }
            closed => closed.into(),
        };
        assert_eq!(grid_after(&statements), Some(vec![expected]), "{statements}");
    }
}

#[test]
fn a_change_that_cannot_be_followed_leaves_the_value_unknown() {
    for statements in [
        "int g = 1; while (g < n) g *= 2",
        "int g = 1; for (int i = 0; i < 3; i++) { g++; }",
        "int g = 1; if (rand()) g = 2",
        "int g = 1; g = rand()",
        "int g = 1; grow(g)",
        "int g = 1; switch (argc) { case 1: g = 2; }",
        "int g = total",
        "int m = n; n += rand(); int g = m + n",
        "dim3 g(1, 2); while (rand()) g.y++",
        "Q q{1, 2}; int g = q.c",
    ] {
        assert_eq!(grid_after(statements), None, "{statements}");
    }
}

#[test]
fn sizeof_takes_variables_with_or_without_parentheses() {
    for (size, expected) in [
        ("3*sizeof*p", 6),
        ("sizeof(*p) * 3", 6),
        ("sizeof p[0] * 3", 6),
        ("sizeof(p)", 8),
        ("sizeof table", 48),
        ("sizeof(table) / sizeof(table[0])", 2),
        ("sizeof n + 1", 5),
    ] {
        let statements = format!("short* p; double table[2][3]; int g = {size}");
        assert_eq!(grid_after(&statements), Some(vec![expected]), "{size}");
    }
}

#[test]
fn types_are_resolved_and_laid_out() {
    let text = "typedef long unsigned int word; using real = double; enum E : char { e };
        template <class T> struct P { T x, *y; static int z; char tag[3]; __device__ T f(); };
        struct Node { Node *left, *right; };
        __global__ void k(word a, const real* __restrict__ b, E c, P<short> d, std::size_t, Node f, float3 g[]) {}";
    let parameters = kernels(text).remove(0).parameters;
    assert_eq!(parameters.iter().map(|it| &it.name).join(","), "a,b,c,d,,f,g");
    let sizes = parameters.iter().map(|it| it.kind.size().unwrap()).collect_vec();
    assert_eq!(sizes, [8, 8, 1, 24, 8, 16, 8]);
    assert_eq!(parameters[0].kind, CppType::Named("unsigned long".into()));
    let target = CppType::Named("double".into()).into();
    assert_eq!(parameters[1].kind, CppType::Pointer(target));
}

#[test]
fn macros_that_explode_are_given_up_on() {
    let levels = (0..60).map(|level| format!("#define M{level}(x) M{0}(M{0}(x x))\n", level + 1));
    let text = levels.collect::<String>() + "__global__ void k() {} int main() { M0(a) }";
    assert_eq!(kernels(&text).len(), 1);
}

const PIECES: &str = "__global__ void k ( ) { } [ ] < > >> <<< >>> , ; = : :: * & . x T 1 0 / ? template class \
    struct enum namespace using typedef operator dim3 sizeof const int main extern \"C\" ## # ... M hipMalloc \
    hipLaunchKernelGGL ceil \n#if \n#else\n \n#endif\n \n#define \n";

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(2000))]

    /// A file is read on every save, however unfinished it is.
    #[test]
    fn any_text_keeps_its_lines(
        parts in proptest::collection::vec(
            proptest::collection::vec(proptest::sample::select(PIECES.split(' ').collect_vec()), 0..7),
            7,
        ),
    ) {
        let [a, b, c, d, e, f, g] = &parts.iter().map(|part| part.join(" ")).collect_vec()[..] else { panic!() };
        let text = format!(
            "{a} template <class T {b}> __global__ void k(T x, {c}) {{}} int main() {{ {d}; k<{e}><<<x, {f}>>>(x, {g}); }}"
        );
        kernels(&text);
        let lines = device_code(&[("k.hip", &text)], &[]).main.matches('\n').count();
        proptest::prop_assert_eq!(lines, text.matches('\n').count() + 2);
    }
}

#[test]
fn only_a_division_that_rounds_up_by_its_name_is_read_as_one() {
    let grid = |function: &str| {
        let text = format!("__global__ void k() {{}} void f() {{ k<<<{function}(9, 4), 4>>>(); }}");
        kernels(&text)[0].grid.iter().flatten().join(", ")
    };
    for name in ["ceil_div", "iDivUp", "DIV_ROUND_UP", "divCeil", "cdiv", "ceildiv"] {
        assert_eq!(grid(name), grid("ceil_div"), "{name}");
    }
    assert_ne!(grid("div_group"), grid("ceil_div"));
}

#[test]
fn a_size_that_is_its_own_default_ends() {
    let text = "__global__ void k(int*) {} void run(int* a, dim3 g = g) { k<<<g, 4>>>(a); }";
    assert_eq!(kernels(text)[0].block, [4]);
}
