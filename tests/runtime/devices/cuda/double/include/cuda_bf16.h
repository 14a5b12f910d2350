// The upper half of a float, rounded to nearest even.
#pragma once

struct __nv_bfloat16 {
    unsigned short bits;

    __nv_bfloat16() = default;
    explicit __nv_bfloat16(float value) {
        unsigned whole = __builtin_bit_cast(unsigned, value);
        bits = value != value ? 0x7fc0 : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }
    explicit operator float() const { return __builtin_bit_cast(float, unsigned(bits) << 16); }
};
