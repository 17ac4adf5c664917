// What the compiler's sanitizers call, and what the link puts in place of the C library's functions.
// No sanitizer's own library is linked: each call goes on to the checker.

#define HIPSCOPE_HOOK(Result, symbol, ...)                      \
  Result hook_##symbol(__VA_ARGS__) asm("__" #symbol);          \
  HIPSCOPE_UNWATCHED HIPSCOPE_FORWARDS Result hook_##symbol(__VA_ARGS__)

// The hooks for plain accesses are null while nothing is checked.
#define HIPSCOPE_REPORT(address, bytes, kind) \
  if (auto hook = hipscope_hooks.plain_access[kind]) hook(address, bytes, HIPSCOPE_CALLER)
#define HIPSCOPE_ACCESS_HOOKS(bytes)                                                              \
  HIPSCOPE_HOOK(void, tsan_read##bytes, void* address) { HIPSCOPE_REPORT(address, bytes, READ); }   \
  HIPSCOPE_HOOK(void, tsan_write##bytes, void* address) { HIPSCOPE_REPORT(address, bytes, WRITE); } \
  HIPSCOPE_HOOK(void, tsan_volatile_read##bytes, void* address) {                                 \
    hipscope_hooks.strong_access(address, bytes, VOLATILE_READ, HIPSCOPE_CALLER, 0);              \
  }                                                                                               \
  HIPSCOPE_HOOK(void, tsan_volatile_write##bytes, void* address) {                                \
    hipscope_hooks.strong_access(address, bytes, VOLATILE_WRITE, HIPSCOPE_CALLER, 0);             \
  }

namespace hipscope {
HIPSCOPE_ACCESS_HOOKS(1) HIPSCOPE_ACCESS_HOOKS(2) HIPSCOPE_ACCESS_HOOKS(4) HIPSCOPE_ACCESS_HOOKS(8) HIPSCOPE_ACCESS_HOOKS(16)
HIPSCOPE_HOOK(void, tsan_read_range, void* address, size_t bytes) { HIPSCOPE_REPORT(address, bytes, READ); }
HIPSCOPE_HOOK(void, tsan_write_range, void* address, size_t bytes) { HIPSCOPE_REPORT(address, bytes, WRITE); }
HIPSCOPE_HOOK(void, tsan_init) {}
HIPSCOPE_HOOK(void, ubsan_handle_out_of_bounds, void* description, long index) {
  hipscope_hooks.bad_index(description, index, HIPSCOPE_CALLER);
}
HIPSCOPE_HOOK(void, ubsan_handle_type_mismatch_v1, void* description, void* pointer) {
  hipscope_hooks.bad_pointer(description, pointer, HIPSCOPE_CALLER);
}

extern "C" void* __real_memmove(void*, const void*, size_t);
extern "C" void* __real_memset(void*, int, size_t);
HIPSCOPE_HOOK(void*, wrap_memmove, void* to, const void* from, size_t bytes) {
  HIPSCOPE_REPORT(from, bytes, BULK_READ);
  HIPSCOPE_REPORT(to, bytes, WRITE);
  return __real_memmove(to, from, bytes);
}
HIPSCOPE_HOOK(void*, wrap_memset, void* to, int byte, size_t bytes) {
  HIPSCOPE_REPORT(to, bytes, WRITE);
  return __real_memset(to, byte, bytes);
}
HIPSCOPE_HOOK(void*, wrap_malloc, size_t bytes) { return hipscope_hooks.allocate(bytes); }
HIPSCOPE_HOOK(void, wrap_free, void* address) { hipscope_hooks.release(address, HIPSCOPE_CALLER); }
extern "C" void __real___assert_fail(const char*, const char*, unsigned, const char*);
HIPSCOPE_HOOK(void, wrap___assert_fail, const char* condition, const char* file, unsigned line, const char* function) {
  hipscope_hooks.assertion_failed();
  __real___assert_fail(condition, file, line, function);
}
HIPSCOPE_HOOK(int, wrap_printf, const char* format, ...) {
  __builtin_va_list values;
  __builtin_va_start(values, format);
  int count = hipscope_hooks.may_print() ? vprintf(format, values) : 0;
  __builtin_va_end(values);
  return count;
}
}

// GCC would expand these where its sanitizer does not look.
#define __builtin_memcpy memcpy
#define __builtin_memset memset
