// The mean over the pixels of [image][pixel][channel]. A block takes PACKS neighbouring packs of channels of one image,
// and splits the pixels among SHARES threads each.
#include "packs.cuh"

struct Geometry {
    int pixels, channels;
    unsigned blocks_per_image;
};

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ images) {
    int image = blockIdx.x / geometry.blocks_per_image;
    int channel = (blockIdx.x % geometry.blocks_per_image * PACKS + threadIdx.x) * WIDTH;
    bool exists = channel < geometry.channels;

    Floats total = splat(0.0f);
    for (int pixel = threadIdx.y; exists && pixel < geometry.pixels; pixel += SHARES) {
        Floats values = load(images + (image * geometry.pixels + pixel) * geometry.channels + channel);
        EACH(lane, WIDTH) total[lane] += values[lane];
    }

    __shared__ Floats partials[SHARES][PACKS];
    partials[threadIdx.y][threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.y > 0 || !exists) return;
    for (int share = 1; share < SHARES; ++share) EACH(lane, WIDTH) total[lane] += partials[share][threadIdx.x][lane];
    EACH(lane, WIDTH) total[lane] /= geometry.pixels;
    store(out + image * geometry.channels + channel, total);
}
