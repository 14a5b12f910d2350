// out = FORMULA of up to three broadcast operands (a, b, c, of the types A, B, C) and two scalars (alpha, beta).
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

template <int WHICH, class T>
__device__ inline Floats read(const T* operand, unsigned pack, const Geometry& geometry) {
    if constexpr (WHICH >= OPERANDS) return splat(0.0f);
    const int* strides = geometry.strides[WHICH % OPERANDS];
    int offset = 0;
    EACH(step, RANK - 1) {
        int axis = RANK - 1 - step;
        offset += int(pack % geometry.extents[axis]) * strides[axis];
        pack /= geometry.extents[axis];
    }
    offset += int(pack) * strides[0];
    bool repeats = REPEATED >> WHICH & 1;  // a bit for each operand that is broadcast along the last axis
    return repeats ? splat(float(operand[offset])) : load(operand + offset);
}

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const A* __restrict__ a,
                                const B* __restrict__ b, const C* __restrict__ c) {
    unsigned first = blockIdx.x * blockDim.x * PACKS_PER_THREAD + threadIdx.x;

    // All loads are issued before any is used. Past the end, a thread rereads the last pack and stores nothing.
    Floats as[PACKS_PER_THREAD], bs[PACKS_PER_THREAD], cs[PACKS_PER_THREAD];
    EACH(turn, PACKS_PER_THREAD) {
        unsigned pack = min(first + turn * blockDim.x, geometry.packs - 1);
        as[turn] = read<0>(a, pack, geometry);
        bs[turn] = read<1>(b, pack, geometry);
        cs[turn] = read<2>(c, pack, geometry);
    }
    EACH(turn, PACKS_PER_THREAD) {
        Floats result;
        EACH(lane, WIDTH) {
            result[lane] = formula(as[turn][lane], bs[turn][lane], cs[turn][lane], geometry.alpha, geometry.beta);
        }
        unsigned pack = first + turn * blockDim.x;
        if (pack < geometry.packs) store(out + pack * WIDTH, result);
    }
}
