// Layer normalization (CENTERED) or RMS normalization of each row of x + skip + bias, in one pass over memory.
#include "rows.cuh"

struct Geometry {
    unsigned rows;
    int columns;
    unsigned skip_rows;  // fewer than `rows` when the skip is shared across the batch
    float epsilon;
};

// `sum`, `shift` and `bias` may be null. `skip` is read only with SKIP.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
NAME(Geometry geometry, Element* __restrict__ out, Element* __restrict__ sum, const Element* __restrict__ x,
     const Element* __restrict__ scale, const Element* __restrict__ shift, const Element* __restrict__ skip,
     const Element* __restrict__ bias) {
    Row row(geometry.rows, geometry.columns);
    Floats values[PACKS_PER_THREAD];
    EACH_PACK(turn, row) values[turn] = load(x + row.offset(turn));

    if constexpr (SKIP) {
        skip += row.index % geometry.skip_rows * row.columns;
        EACH_PACK(turn, row) {
            Floats addend = load(skip + row.column(turn));
            EACH(lane, WIDTH) values[turn][lane] += addend[lane];
        }
        if (bias) EACH_PACK(turn, row) {
            Floats addend = load(bias + row.column(turn));
            EACH(lane, WIDTH) values[turn][lane] += addend[lane];
        }
        if (sum && row.exists) EACH_PACK(turn, row) store(sum + row.offset(turn), values[turn]);
    }

    // The mean comes off before squaring: E[x^2] - E[x]^2 cancels badly when the mean is large.
    if constexpr (CENTERED) {
        float total = 0.0f;
        EACH_PACK(turn, row) EACH(lane, WIDTH) total += values[turn][lane];
        float mean = row_sum(total) / row.columns;
        EACH_PACK(turn, row) EACH(lane, WIDTH) values[turn][lane] -= mean;
    }
    float squares = 0.0f;
    EACH_PACK(turn, row) EACH(lane, WIDTH) squares += values[turn][lane] * values[turn][lane];
    float inverse_deviation = rsqrtf(row_sum(squares) / row.columns + geometry.epsilon);

    if (row.exists) EACH_PACK(turn, row) {
        Floats gain = load(scale + row.column(turn));
        Floats result = shift ? load(shift + row.column(turn)) : splat(0.0f);
        EACH(lane, WIDTH) result[lane] += values[turn][lane] * inverse_deviation * gain[lane];
        store(out + row.offset(turn), result);
    }
}
