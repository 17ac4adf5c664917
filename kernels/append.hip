// Appends a decimal digit to each word, so that a result spells out the order in which calls ran.
// It first works through `delay` rounds, in which any call that fails to wait for it gets ahead.
__global__ void append(unsigned* words, unsigned count, unsigned digit, unsigned delay) {
  unsigned noise = 1;
  for (unsigned round = 0; round < delay; round++) {
    noise ^= noise << 13;
    noise ^= noise >> 17;
    noise ^= noise << 5;
  }
  if (noise == 0) return; // It never is, but the compiler cannot know that and so keeps the loop.
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) words[i] = words[i] * 10 + digit;
}

// Keeps its stream busy until the CPU opens the gate. It gives up after a second or so.
__global__ void hold(const volatile unsigned* gate, unsigned* was_opened) {
  for (unsigned poll = 0; poll < 1 << 20 && !*gate; poll++) {}
  *was_opened = *gate;
}
