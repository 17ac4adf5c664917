// A flag is `volatile` rather than atomic, since not every link to the CPU carries atomics.
// The wait gives up after a second or so.
__device__ bool is_raised_in_time(const volatile unsigned* flag) {
  for (unsigned poll = 0; poll < 1 << 20; poll++) {
    if (*flag) return true;
  }
  return false;
}

__device__ void fence(unsigned scope) {
  if (scope == 0) __threadfence_block();
  if (scope == 1) __threadfence();
  if (scope == 2) __threadfence_system();
}

// Each thread changes one word and then counts itself. The last to be counted reads all the words.
// Neighbouring words belong to different blocks, so that thread's cache has old copies of them.
__global__ void publish(unsigned* message, unsigned* count, unsigned* received, unsigned scope) {
  const unsigned threads = gridDim.x * blockDim.x;
  message[threadIdx.x * gridDim.x + blockIdx.x] += 1000;
  fence(scope);
  if (atomicAdd(count, 1u) != threads - 1) return;
  fence(scope);
  for (unsigned i = 0; i < threads; i++) received[i] = message[i];
}

// Sends the CPU a message, and reads its reply from the same place, all while it keeps running.
__global__ void converse(unsigned* message, volatile unsigned* sent, const volatile unsigned* replied, unsigned* received) {
  message[threadIdx.x] += 1000;
  __threadfence_system();
  __syncthreads();
  bool has_reply = false;
  if (threadIdx.x == 0) {
    *sent = 1;
    has_reply = is_raised_in_time(replied);
    __threadfence_system();
  }
  if (__syncthreads_or(has_reply)) received[threadIdx.x] = message[threadIdx.x];
}

// Ends when the flag is raised, so that the CPU can wait for a flag by waiting for a stream.
__global__ void await_flag(const volatile unsigned* flag) { is_raised_in_time(flag); }
