// The MAXIMUM or the mean of each window.
#include "windows.cuh"

struct Geometry {
    Window window;
    unsigned packs;
    int counts_padding;
};

// With ceil_mode a window can overhang even the padding, and that part is never counted.
__device__ inline int counted_taps(const Axis& axis, int position, bool counts_padding) {
    int count = 0;
    for (int tap = 0; tap < axis.taps; ++tap) {
        int source = axis.source(position, tap);
        count += counts_padding ? source < axis.input + axis.pad_after : axis.contains(source);
    }
    return count;
}

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ images) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    const Window& window = geometry.window;
    Pixel pixel = window.output_pixel(pack * WIDTH / window.channels);
    images += pack * WIDTH % window.channels;

    Floats result = splat(MAXIMUM ? -INFINITE : 0.0f);
    for (int tap_y = 0; tap_y < window.y.taps; ++tap_y) {
        for (int tap_x = 0; tap_x < window.x.taps; ++tap_x) {
            int offset = window.tap_offset(pixel, tap_y, tap_x);
            if (offset < 0) continue;
            Floats values = load(images + offset);
            EACH(lane, WIDTH) {
                if constexpr (!MAXIMUM) result[lane] += values[lane];
                else if (values[lane] > result[lane] || isnan(values[lane])) result[lane] = values[lane];
            }
        }
    }
    if constexpr (!MAXIMUM) {
        int count = counted_taps(window.y, pixel.y, geometry.counts_padding) *
                    counted_taps(window.x, pixel.x, geometry.counts_padding);
        EACH(lane, WIDTH) result[lane] /= count;
    }
    store(out + pack * WIDTH, result);
}
