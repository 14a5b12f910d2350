// Expands MatMulNBits' weights: rows of blocks of BITS-bit codes, lowest bits first, each block with its scale and zero
// point. Zero points are packed like the codes, with each row starting on a byte. Without them the middle code is zero.
#include "packs.cuh"

struct Geometry {
    unsigned packs, packs_per_block, blocks_per_row;
};

constexpr unsigned PER_BYTE = 8 / BITS;

__device__ inline int code(const unsigned char* bytes, unsigned index) {
    return (bytes[index / PER_BYTE] >> (index % PER_BYTE * BITS)) & ((1 << BITS) - 1);
}

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const unsigned char* __restrict__ codes,
                                const Element* __restrict__ scales, const unsigned char* __restrict__ zero_points) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    unsigned block = pack / geometry.packs_per_block, row = block / geometry.blocks_per_row;
    unsigned row_bytes = (geometry.blocks_per_row + PER_BYTE - 1) / PER_BYTE;
    int zero = zero_points ? code(zero_points + row * row_bytes, block % geometry.blocks_per_row) : 1 << (BITS - 1);

    float scale = float(scales[block]);
    Floats weights;
    EACH(lane, WIDTH) weights[lane] = (code(codes, pack * WIDTH + lane) - zero) * scale;
    store(out + pack * WIDTH, weights);
}
