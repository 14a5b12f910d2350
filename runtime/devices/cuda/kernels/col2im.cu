// The second half of a transposed convolution. A matrix product has given what each input pixel sends through each
// tap, as [image][y][x][tap y][tap x][channel]; each output pixel gathers what lands on it, so no atomics are needed.
#include "windows.cuh"

struct Geometry {
    Window window;
    unsigned packs;
};

// The input position whose tap lands on this output position, or -1.
__device__ inline int sender(const Axis& axis, int position, int tap) {
    int distance = position + axis.pad_before - tap * axis.dilation;
    return distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.input ? distance / axis.stride : -1;
}

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ sent,
                                const Element* __restrict__ bias) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    const Window& window = geometry.window;
    Pixel pixel = window.output_pixel(pack * WIDTH / window.channels);
    int channel = pack * WIDTH % window.channels;

    Floats total = bias ? load(bias + channel) : splat(0.0f);
    for (int tap_y = 0; tap_y < window.y.taps; ++tap_y) {
        int y = sender(window.y, pixel.y, tap_y);
        for (int tap_x = 0; y >= 0 && tap_x < window.x.taps; ++tap_x) {
            int x = sender(window.x, pixel.x, tap_x);
            if (x < 0) continue;
            int taps = window.input_offset(pixel.image, y, x) * window.y.taps * window.x.taps;
            Floats values = load(sent + taps + (tap_y * window.x.taps + tap_x) * window.channels + channel);
            EACH(lane, WIDTH) total[lane] += values[lane];
        }
    }
    store(out + pack * WIDTH, total);
}
