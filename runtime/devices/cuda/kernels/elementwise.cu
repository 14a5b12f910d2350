// out = FORMULA of up to three broadcast operands (a, b, c) and two scalars (alpha, beta).
// The output is dense and the operands may have any strides, so with the formula `a` this is also the copy that
// rearranges a tensor.
#include "packs.cuh"
#include "activations.cuh"

struct Geometry {
    unsigned packs;
    unsigned extents[RANK];       // outermost first; the last is counted in packs
    int strides[OPERANDS][RANK];  // in elements, from one index (or pack) to the next
    float alpha, beta;
};

__device__ inline float formula(float a, float b, float c, float alpha, float beta) { return FORMULA; }

__device__ inline Floats read(const Element* operand, int which, unsigned pack, const Geometry& geometry) {
    const int* strides = geometry.strides[which];
    int offset = 0;
    EACH(step, RANK - 1) {
        int axis = RANK - 1 - step;
        offset += int(pack % geometry.extents[axis]) * strides[axis];
        pack /= geometry.extents[axis];
    }
    offset += int(pack) * strides[0];
    bool repeats = REPEATED >> which & 1;  // a bit for each operand that is broadcast along the last axis
    return repeats ? splat(float(operand[offset])) : load(operand + offset);
}

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ a,
                                const Element* __restrict__ b, const Element* __restrict__ c) {
    const Element* operands[] = {a, b, c};
    unsigned first = blockIdx.x * blockDim.x * PACKS_PER_THREAD + threadIdx.x;

    // All loads are issued before any is used. Past the end, a thread rereads the last pack and stores nothing.
    Floats values[PACKS_PER_THREAD][3] = {};
    EACH(turn, PACKS_PER_THREAD) EACH(which, OPERANDS) {
        unsigned pack = min(first + turn * blockDim.x, geometry.packs - 1);
        values[turn][which] = read(operands[which], which, pack, geometry);
    }
    EACH(turn, PACKS_PER_THREAD) {
        Floats* in = values[turn];
        Floats result;
        EACH(lane, WIDTH) result[lane] = formula(in[0][lane], in[1][lane], in[2][lane], geometry.alpha, geometry.beta);
        unsigned pack = first + turn * blockDim.x;
        if (pack < geometry.packs) store(out + pack * WIDTH, result);
    }
}
