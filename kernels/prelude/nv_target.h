// Stands in for libcu++'s <nv/target>, as far as CUDA's cooperative groups use it.
#pragma once

#define NV_NO_TARGET 0
#if __CUDA_ARCH__ >= 700
#define NV_PROVIDES_SM_70 1
#else
#define NV_PROVIDES_SM_70 0
#endif
#if __CUDA_ARCH__ >= 800
#define NV_PROVIDES_SM_80 1
#else
#define NV_PROVIDES_SM_80 0
#endif

// A branch may be in parentheses, or not. Either way it gets the prefix `HIPSCOPE_BRANCH`, which is then dropped.
#define HIPSCOPE_BRANCH(...) HIPSCOPE_BRANCH __VA_ARGS__
#define HIPSCOPE_NO_HIPSCOPE_BRANCH
#define HIPSCOPE_DROP_PREFIX_NOW(...) HIPSCOPE_NO_##__VA_ARGS__
#define HIPSCOPE_DROP_PREFIX(...) HIPSCOPE_DROP_PREFIX_NOW(__VA_ARGS__)
#define HIPSCOPE_BRANCH_1(yes, ...) { HIPSCOPE_DROP_PREFIX(HIPSCOPE_BRANCH yes) }
#define HIPSCOPE_BRANCH_0(yes, ...) { HIPSCOPE_DROP_PREFIX(HIPSCOPE_BRANCH __VA_ARGS__) }
#define HIPSCOPE_CHOOSE_BRANCH(condition, ...) HIPSCOPE_BRANCH_##condition(__VA_ARGS__)
#define NV_IF_ELSE_TARGET(condition, ...) HIPSCOPE_CHOOSE_BRANCH(condition, __VA_ARGS__)
#define NV_IF_TARGET NV_IF_ELSE_TARGET
