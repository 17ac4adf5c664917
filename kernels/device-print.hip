// Each line comes from another thread, or all from the one that there is.
__global__ void print_lines(int* reached) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x, last = gridDim.x * blockDim.x - 1;
  if (thread == 0) printf("hello from a kernel\n");
  if (thread == last / 2) printf("%d %u %lld %x\n", -42, 4000000000u, -1234567890123ll, 0xbeefu);
  if (thread == last) printf("%.3f %e %s %c\n", 1.5f, 2.5e-10, "text", 'x');
  reached[thread] = 1;
}
