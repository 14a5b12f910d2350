// out[outer][i][inner] = table[outer][indices[i]][inner]. It only moves bytes, so `Element` is any type of the right size.
// An index out of range is reported through `fault`, in host memory, so that checking never makes the host wait.
#include "packs.cuh"

struct Geometry {
    unsigned packs, inner_packs, index_count;
    int entries;
    int reporter;  // tells the host which node this is
};

struct Fault {
    long long reporter, index, entries;
};

extern "C" __global__ void NAME(Geometry geometry, Pack<Element>* __restrict__ out,
                                const Pack<Element>* __restrict__ table, const Index* __restrict__ indices,
                                Fault* fault) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    unsigned slice = pack / geometry.inner_packs, outer = slice / geometry.index_count;
    long long index = indices[slice % geometry.index_count];
    if (index < -geometry.entries || index >= geometry.entries) {
        *fault = {geometry.reporter, index, geometry.entries};
        index = 0;
    }
    unsigned entry = index < 0 ? index + geometry.entries : index;
    out[pack] = table[(outer * geometry.entries + entry) * geometry.inner_packs + pack % geometry.inner_packs];
}
