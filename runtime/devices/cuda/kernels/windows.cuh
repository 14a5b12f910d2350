// For kernels that slide a window over images stored channels last, as [image][y][x][channel].
#include "packs.cuh"

struct Axis {
    int input, output, taps, stride, dilation, pad_before, pad_after;

    __device__ int source(int position, int tap) const { return position * stride - pad_before + tap * dilation; }
    __device__ bool contains(int source) const { return source >= 0 && source < input; }
};

struct Pixel {
    int image, y, x;
};

struct Window {
    Axis y, x;
    int channels;

    __device__ Pixel output_pixel(unsigned number) const {
        unsigned line = number / x.output;
        return {int(line / y.output), int(line % y.output), int(number % x.output)};
    }

    __device__ int input_offset(int image, int source_y, int source_x) const {
        return ((image * y.input + source_y) * x.input + source_x) * channels;
    }

    // Where a tap of an output pixel reads, or -1 in the padding.
    __device__ int tap_offset(Pixel pixel, int tap_y, int tap_x) const {
        int source_y = y.source(pixel.y, tap_y), source_x = x.source(pixel.x, tap_x);
        return y.contains(source_y) && x.contains(source_x) ? input_offset(pixel.image, source_y, source_x) : -1;
    }
};
