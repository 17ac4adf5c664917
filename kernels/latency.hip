// One thread follows a ring of links, each on a cache line of its own. Every load needs the one
// before it, so the time of a hop is the latency of the level that holds the ring.

constexpr unsigned WORDS_PER_LINK = 32;

// Each launch goes on where the last one stopped. Starting afresh would find those links in a cache.
__device__ unsigned position;

__global__ void make_ring(unsigned* ring, unsigned links) {
  unsigned link = blockIdx.x * blockDim.x + threadIdx.x;
  if (link < links) ring[link * WORDS_PER_LINK] = (link + 1) % links * WORDS_PER_LINK;
}

// Reads the whole ring in its order, which leaves the caches as a lap of hops would, only sooner.
__device__ void read_ring(const unsigned* ring, unsigned links, unsigned* broken) {
  unsigned difference = 0;
#pragma unroll 8
  for (unsigned link = threadIdx.x; link < links; link += blockDim.x)
    difference |= ring[link * WORDS_PER_LINK] ^ (link + 1 == links ? 0 : link + 1) * WORDS_PER_LINK;
  if (difference != 0) atomicAdd(broken, 1u);
}

__global__ void fill_caches(const unsigned* ring, unsigned links, unsigned* broken) { read_ring(ring, links, broken); }

__global__ void chase(const unsigned* ring, unsigned links, unsigned hops, unsigned* broken, unsigned* advance) {
  // The first-level cache is emptied between launches.
  if (links <= 4096) read_ring(ring, links, broken);
  __syncthreads();
  if (threadIdx.x != 0) return;
  // The compiler cannot know that threadIdx.y is zero, so AMD's does not go through the scalar cache.
  unsigned start = position, at = start + threadIdx.y;
#pragma unroll 8
  for (unsigned hop = 0; hop < hops; ++hop) at = ring[at];
  position = at;
  *advance = (at / WORDS_PER_LINK + links - start / WORDS_PER_LINK) % links;
}
