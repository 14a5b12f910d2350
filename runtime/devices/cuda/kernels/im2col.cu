// Lays each output pixel's window out as a row, [pixel][group][tap y][tap x][channel], so that a convolution becomes a
// matrix product. A group's part of a row is padded with zeros to `depth`, to keep the tensor cores' operands aligned.
#include "windows.cuh"

struct Geometry {
    Window window;
    unsigned packs, first_pixel, groups, depth;
};

extern "C" __global__ void NAME(Geometry geometry, Element* __restrict__ rows, const Element* __restrict__ images) {
    unsigned pack = thread_number();
    if (pack >= geometry.packs) return;
    const Window& window = geometry.window;
    unsigned group_channels = window.channels / geometry.groups;
    unsigned part = pack * WIDTH / geometry.depth, position = pack * WIDTH % geometry.depth;
    Pixel pixel = window.output_pixel(geometry.first_pixel + part / geometry.groups);
    images += part % geometry.groups * group_channels;

    unsigned tap = position / group_channels, channel = position % group_channels;
    int tap_y = tap / window.x.taps, tap_x = tap % window.x.taps;
    Pack<Element> values;
    EACH(lane, WIDTH) values.lanes[lane] = Element(0.0f);
    if constexpr (WHOLE_PACKS) {  // no pack straddles two taps
        int offset = window.tap_offset(pixel, tap_y, tap_x);
        if (offset >= 0 && tap_y < window.y.taps)
            values = *reinterpret_cast<const Pack<Element>*>(images + offset + channel);
    } else {
        EACH(lane, WIDTH) {
            int offset = window.tap_offset(pixel, tap_y, tap_x);
            if (offset >= 0 && tap_y < window.y.taps) values.lanes[lane] = images[offset + channel];
            if (++channel == group_channels) channel = 0, ++tap_x;
            if (tap_x == window.x.taps) tap_x = 0, ++tap_y;
        }
    }
    reinterpret_cast<Pack<Element>*>(rows)[pack] = values;
}
