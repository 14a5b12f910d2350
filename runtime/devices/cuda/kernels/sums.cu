// out[outer][inner] = scale * the sum over terms of x[outer][term][inner].
// A block is (PACKS, SHARES): it takes PACKS neighbouring packs of one `outer`, and shares their terms out.
#include "packs.cuh"

struct Geometry {
    int terms, inner;
    unsigned blocks_per_outer;
    float scale;
};

extern "C" __global__ void __launch_bounds__(PACKS * SHARES)
NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ x) {
    int outer = blockIdx.x / geometry.blocks_per_outer;
    int inner = (blockIdx.x % geometry.blocks_per_outer * PACKS + threadIdx.x) * WIDTH;
    bool exists = inner < geometry.inner;

    Floats total = splat(0.0f);
    for (unsigned term = threadIdx.y; exists && term < geometry.terms; term += SHARES) {
        Floats values = load(x + (outer * geometry.terms + term) * geometry.inner + inner);
        EACH(lane, WIDTH) total[lane] += values[lane];
    }

    // In each round the upper half of the shares hands its totals to the lower half.
    __shared__ Floats handed[SHARES][PACKS];
    for (int half = SHARES / 2; half > 0; half /= 2) {
        if (threadIdx.y / half == 1) handed[threadIdx.y][threadIdx.x] = total;
        __syncthreads();
        if (threadIdx.y < half) EACH(lane, WIDTH) total[lane] += handed[threadIdx.y + half][threadIdx.x][lane];
    }
    EACH(lane, WIDTH) total[lane] *= geometry.scale;
    if (exists && threadIdx.y == 0) store(out + outer * geometry.inner + inner, total);
}
