// A convolution with one filter for each channel, then its bias and the activation FORMULA.
// The weights are [tap y][tap x][channel].
#include "windows.cuh"
#include "activations.cuh"

struct Geometry {
    Window window;
    unsigned packs;
    float alpha, beta;
};

__device__ inline float activation(float a, float alpha, float beta) { return FORMULA; }

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ out, const Element* __restrict__ images,
                                const Element* __restrict__ weights, const Element* __restrict__ bias) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    const Window& window = geometry.window;
    Pixel pixel = window.output_pixel(pack * WIDTH / window.channels);
    int channel = pack * WIDTH % window.channels;

    Floats total = bias ? load(bias + channel) : splat(0.0f);
    for (int tap_y = 0; tap_y < window.y.taps; ++tap_y) {
        for (int tap_x = 0; tap_x < window.x.taps; ++tap_x) {
            int offset = window.tap_offset(pixel, tap_y, tap_x);
            if (offset < 0) continue;
            Floats values = load(images + offset + channel);
            Floats weight = load(weights + (tap_y * window.x.taps + tap_x) * window.channels + channel);
            EACH(lane, WIDTH) total[lane] += values[lane] * weight[lane];
        }
    }
    EACH(lane, WIDTH) total[lane] = activation(total[lane], geometry.alpha, geometry.beta);
    store(out + pack * WIDTH, total);
}
