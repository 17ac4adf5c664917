//! From a whole program to a scenario.

use itertools::Itertools;

use crate::support::Home;
use crate::support::terminal::Terminal;

const PROGRAM: &str = "#include <iostream>
__global__ void sevens(int* out, int n) { if (threadIdx.x < n) out[threadIdx.x] = 7; }
template <class T> __global__ void eights(T* out) { out[threadIdx.x] = 8; }
int main() {
  int* out;
  hipMalloc(&out, 3 * sizeof(int));
  sevens<<<1, 4>>>(out, 3);
  eights<<<1, 3>>>(out);
  std::cout << out[0];
}";

fn home() -> Home {
    let home = Home::without_gpus();
    home.write("my code/main.cu", PROGRAM);
    home
}

/// Gives the buffer `out` an expectation.
fn expect(home: &Home, scenario: &str, value: &str) {
    home.edit(scenario, "name = \"out\"", &format!("name = \"out\"\nexpect = '{value}'"));
}

#[test]
fn run_recommends_a_command_that_works() {
    let home = home();
    let advice = home.run("run 'my code/main.cu' --device host").exits(2).stderr;
    let command = advice.split('`').nth(1).unwrap().strip_prefix("hipscope ").unwrap();
    home.run(command).exits(0);
    expect(&home, "my code/main.toml", "7");
    home.run("run 'my code/main.cu' --device host").exits(0).says("1 pass");
    assert_eq!(home.read("my code/main.cu"), PROGRAM);
}

#[test]
fn new_lists_the_kernels_and_overwrites_nothing() {
    let home = home();
    let new = |more: &str| home.run(&format!("new tests/k --from 'my code/main.cu' {more}"));
    new("").exits(2).says("sevens       main.cu:2").says("eights<int>  main.cu:3");
    new("--kernel seven").exits(2).says("did you mean `sevens`?");
    assert!(home.files("tests").is_empty());
    new("--kernel 'eights<double>'").exits(0);
    let written = home.read("tests/k.toml");
    for line in ["source = \"../my code/main.cu\"", "block = 3", "type = \"double\""] {
        assert!(written.contains(line), "{written}");
    }
    new("--kernel sevens").exits(2).says("already exists");
    assert_eq!(home.read("tests/k.toml"), written);
}

#[test]
fn new_takes_folders_and_macros() {
    let home = Home::without_gpus();
    home.write(
        "include/k.h",
        "#if ON\n__global__ void k(int* out) { out[threadIdx.x] = ON; }\n#endif",
    );
    home.write(
        "main.hip",
        "#include <k.h>\nint main() { int* p; hipMalloc(&p, 8); k<<<1, 2>>>(p); }",
    );
    home.run("new main").exits(2).says("already exists");
    home.run("new k --from main.hip -I nowhere").exits(2).says("no such folder");
    home.run("new k --from main.hip -I include").exits(2).says("no __global__ function");
    home.run("new k --from main.hip -I include -D ON=5").exits(0);
    expect(&home, "k.toml", "5");
    home.run("run k.toml --device host").exits(0);
    home.run("inspect k.toml -D ON=6 --device host").exits(2).says("a scenario has `include`");
}

/// Arguments are checked against the compiler's own signature, so a wrong type would be an error.
#[test]
fn every_kind_of_parameter_gets_an_argument() {
    let home = Home::without_gpus();
    let source = "struct Point { float x, y; }; struct Mixed { char tag; double weight; };
        struct View { const float* data; int size[2]; Point origin; }; struct Nothing {};
        typedef unsigned short Index; enum Mode { fast };
        __global__ void k(int* out, const Point* c, Mixed* result, View view, Nothing, Index i, Mode grid,
                          bool flag, float4 scale, const void* bytes, size_t n, const __half* block) {
          if (blockIdx.x + threadIdx.x == 0) *out = 7 + (view.data[view.size[1]] > 1) + (c[n - 1].y > 1);
        }";
    home.write("k.hip", source);
    home.run("new k --from k.hip").exits(0);
    expect(&home, "k.toml", "i == 0 ? 7 : out[i]");
    home.run("run k.toml --device host").exits(0);
}

#[test]
fn a_large_launch_is_made_smaller_and_says_so() {
    let home = Home::without_gpus();
    let source = "__global__ void k(float* out) { out[blockIdx.x * 256 + threadIdx.x] = 1; }
        int main() { int n = 256 * 100001; float* p; hipMalloc(&p, 4 * n); k<<<n / 256, 256>>>(p); }";
    home.write("k.hip", source);
    home.run("new k --from k.hip").exits(0);
    assert!(home.read("k.toml").contains("n = [50432] # guessed: the program's 25600256"));
    expect(&home, "k.toml", "1");
    home.run("run k.toml --device host").exits(0);
}

/// Drafts a scenario for `k`, and checks it.
fn checked(source: &str, exit: i32) -> String {
    let home = Home::without_gpus();
    home.write("k.hip", source);
    home.run("new k --from k.hip").exits(0);
    home.run("check k.toml").exits(exit);
    home.read("k.toml")
}

#[test]
fn a_missing_bounds_check_survives_rounding_up_and_shrinking() {
    for (block, shrunk) in [(256, 39552), (192, 40576)] {
        let source = format!(
            "__global__ void k(int* out) {{ out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }}
            int main() {{ int n = 10000000; int* p; hipMalloc(&p, n * sizeof *p);
              int blocks = n / {block}; if (n % {block}) blocks++; k<<<blocks, {block}>>>(p); }}"
        );
        assert_eq!(shrunk % block, 10_000_000 % block);
        let draft = checked(&source, 1);
        assert!(draft.contains(&format!("n = [{shrunk}]")), "{draft}");
    }
}

#[test]
fn a_pointer_that_is_passed_twice_has_one_buffer() {
    for (second, exit) in [("same", 1), ("other", 0)] {
        let source = format!(
            "__global__ void k(int* out, const int* in) {{ out[threadIdx.x] = in[63 - threadIdx.x]; }}
            int main() {{ int *p, *other; hipMalloc(&p, 256); hipMalloc(&other, 256);
              const int* same = p; k<<<1, 64>>>(p, {second}); }}"
        );
        assert_eq!(checked(&source, exit).contains("value = \"out\""), exit == 1);
    }
    let in_place =
        "__global__ void k(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x] + 1; }
        int main() { int* p; hipMalloc(&p, 256); k<<<1, 64>>>(p, p); }";
    checked(in_place, 0);
}

#[test]
fn pointers_into_one_allocation_share_a_buffer() {
    for (arguments, exit) in [
        ("p, p + 1", 1),
        ("&p[1], p", 1),
        ("p + 1, next", 1),
        ("p, p + 64", 0),
        ("p + 64, &p[0]", 0),
    ] {
        let source = format!(
            "__global__ void k(int* out, const int* in) {{ out[threadIdx.x] = in[threadIdx.x] + 1; }}
            int main() {{ int* p; hipMalloc(&p, 512); int* next = p + 2; k<<<1, 64>>>({arguments}); }}"
        );
        assert_eq!(checked(&source, exit).matches("len = 128").count(), 1);
    }
}

#[test]
fn an_overload_is_chosen_by_its_parameters() {
    let home = Home::without_gpus();
    home.write(
        "k.hip",
        "__global__ void k(int* out) { out[threadIdx.x] = 1; }
        __global__ void k(float out[], const int n) { out[threadIdx.x] = n; }
        int main() { int* a; float* b; k<<<1, 2>>>(a); hipMalloc(&b, 12); k<<<1, 3>>>(b, 7); }",
    );
    home.run("new k --from k.hip").exits(2).says("k(int*)").says("k(float*, const int)");
    home.run("new k --from k.hip --kernel 'k(float*, const int)'").exits(0);
    expect(&home, "k.toml", "7");
    home.run("check k.toml").exits(0);
    home.edit("k.toml", "k(float*, const int)", "k");
    home.run("check k.toml").says("choose an overload by its parameters");
}

#[test]
fn a_lambda_from_the_host_is_an_argument_and_keeps_its_lines() {
    let home = Home::without_gpus();
    home.write(
        "k.hip",
        "__device__ int seven() { return 7; }
        template <class F> __global__ void k(int* out, F store) { store(out, threadIdx.x); }
        int main() {
          auto put = [] __device__ (int* to, int i) -> void {
            to[i] = seven();
          };
          int* p; hipMalloc(&p, 12); k<<<1, 3>>>(p, put);
        }",
    );
    home.run("new k --from k.hip").exits(0);
    expect(&home, "k.toml", "7");
    home.run("check k.toml").exits(0);
    home.edit("k.toml", "block = 3", "block = 4");
    home.run("check k.toml").exits(1).says("k.hip:5");
}

#[test]
fn a_cooperative_launch_stays_one_and_has_its_arguments() {
    let source = "#include <hip/hip_cooperative_groups.h>
        __global__ void k(int* data, int last) {
          data[blockIdx.x] = 1;
          cooperative_groups::this_grid().sync();
          data[2 + blockIdx.x] = data[last - blockIdx.x];
        }
        int main() { int *p, last = 1; hipMalloc(&p, 16); void* args[] = {(void*)&p, &last};
          hipLaunchCooperativeKernel((void*)k, 2, 1, args, 0, 0); }";
    assert!(checked(source, 0).contains("len = 4\n"));
    let unknown_grid = "__global__ void k() {}
        int main() { int blocks = rand(); hipLaunchCooperativeKernel((void*)k, blocks, 1024, 0, 0, 0); }";
    assert!(checked(unknown_grid, 0).contains("launch.resident_blocks"));
}

#[test]
fn a_length_that_nothing_ties_to_the_launch_is_ample() {
    let source = "__global__ void k(int* out, int rows, int columns) {
          if (threadIdx.x < columns) out[blockIdx.x * columns + threadIdx.x] = 1;
        }
        int main() { int rows = rand(), columns = rand(), all = area(rows, columns); int* p;
          hipMalloc(&p, all * 4); k<<<rows, 256>>>(p, rows, columns); }";
    checked(source, 0);
    let fourfold = "__global__ void k(int* out, int n) {
          int i = blockIdx.x * 256 + threadIdx.x;
          if (i < n) out[4 * i + 3] = 1;
        }
        int main() { int n = rand(), same = twin(n); int* p;
          hipMalloc(&p, 4 * same * sizeof(int)); k<<<(n + 255) / 256, 256>>>(p, n); }";
    assert!(checked(fourfold, 0).contains("len = \"n * 4\" # guessed"));
}

#[test]
fn a_header_is_kept_for_a_templates_argument() {
    let source = "#include <hip/hip_fp16.h>
        template <class T> __global__ void k(T* out) { out[0] = T(1.0f); }
        int main() { half* p; hipMalloc(&p, 2); k<half><<<1, 1>>>(p); }";
    checked(source, 0);
}

#[test]
fn a_struct_has_the_programs_values_and_guesses_are_marked() {
    let source = "struct View { float* data; int len; float scale; int seed; };
        __global__ void k(View v) { if (blockIdx.x == 0 && threadIdx.x < v.len) v.data[threadIdx.x] = v.scale; }
        int main() { float* p; hipMalloc(&p, 20); View v{p, 5, 0.5f, rand()};
          int grid = 1; while (grid < rand()) grid *= 2; k<<<grid, 8>>>(v); }";
    let draft = checked(source, 0);
    for line in [
        "value = 5 },\n",
        "value = 0.5 },\n",
        "value = 16 }, # guessed",
        "len = 5\n",
        "grid = 1024 # guessed",
    ] {
        assert!(draft.contains(line), "{line}: {draft}");
    }
}

#[test]
fn the_explorer_writes_a_scenario_for_the_kernel_that_is_picked() {
    let home = home();
    let mut terminal = Terminal::open(&home, "open 'my code/main.cu'", 120, 40);
    terminal.sees("kernel = \"sevens\"").press("j").sees("kernel = \"eights<int>\"");
    terminal.press("\r").sees("name: eights").press("\r").sees("wrote eights.toml").sees("✓ pass");
    home.edit("my code/main.cu", "out[threadIdx.x] = 8", "out[threadIdx.x + 1] = 8");
    terminal.sees("✗ fail").sees("main.cu:3");
}

#[test]
fn a_device_function_is_found_in_the_source_beside_its_header() {
    let home = Home::without_gpus();
    home.write("seven/seven.h", "__device__ int seven();");
    home.write(
        "seven/seven.cu",
        "#include \"seven.h\"\n__device__ int seven() { return 7; }\nvoid test() {}",
    );
    let main = "#include \"seven.h\"\n__global__ void k(int* out) { out[threadIdx.x] = seven(); }";
    home.kernel("k", "", main);
    home.run("run k.toml --device host").exits(0);
    home.edit("seven/seven.cu", "return 7", "return 8");
    home.run("run k.toml --device host").exits(1);
}

/// Does what the page does, down to `end`, and compares all that it shows. A `…` stands for any text.
fn follow_the_tutorial(end: &str) -> Home {
    let home = Home::without_gpus();
    let page = include_str!("../../docs/tutorial-program.md");
    let (page, _) = page.split_once(end).unwrap();
    home.examples(page);
    for block in page.split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').unwrap();
        let marked = |mark| text.lines().filter_map(move |line| line.strip_prefix(mark));
        match info.split('=').collect_vec()[..] {
            ["toml shows", file] => assert!(home.read(file).contains(text), "{text}"),
            ["diff edits", file] => {
                home.edit(file, &marked('-').join("\n"), &marked('+').join("\n"));
            }
            ["console"] => {
                for exchange in text.split("$ ").skip(1) {
                    replay(&home, exchange);
                }
            }
            _ => assert!(info.contains("title="), "{info}"),
        }
    }
    home
}

/// Runs the command on the first line, and looks for the other lines in its output.
fn replay(home: &Home, exchange: &str) {
    let (command, shown) = exchange.split_once('\n').unwrap();
    let (program, arguments) = command.split_once(' ').unwrap();
    if program != "hipscope" {
        return assert!(home.program(program.as_ref(), arguments).status().unwrap().success());
    }
    let output = home.run(arguments).exits(shown.contains("fail").into());
    for part in shown.split(['\n', '…']) {
        assert!(output.stdout.contains(part.trim()), "no `{part}` in:\n{}", output.stdout);
    }
}

#[test]
fn the_tutorial_finds_its_race_and_fixes_it() {
    follow_the_tutorial("## Check the values");
}

#[test]
#[ignore = "needs NumPy"]
fn the_tutorial_agrees_with_numpy() {
    let home = follow_the_tutorial("Without `--device host`");
    home.edit("main.hip", "(i < n)", "(i < n - 1)");
    home.run("run hist.toml --device host").exits(1).says("counts[");
}
