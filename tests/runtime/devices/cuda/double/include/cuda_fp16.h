// IEEE half precision, rounded to nearest even.
#pragma once

struct __half {
    unsigned short bits;

    __half() = default;
    explicit __half(float value) {
        unsigned short sign = __builtin_signbit(value) ? 0x8000 : 0;
        float size = __builtin_fabsf(value);
        int exponent = size < 0x1p-14f ? -14 : __builtin_ilogbf(size);
        if (value != value) bits = 0x7e00;
        else if (size >= 65520.0f) bits = sign | 0x7c00;
        else bits = sign | ((exponent + 14 << 10) + int(__builtin_rintf(__builtin_ldexpf(size, 10 - exponent))));
    }
    explicit operator float() const {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
                     : exponent     ? __builtin_ldexpf(1024 + fraction, exponent - 25)
                                    : __builtin_ldexpf(fraction, -24);
        return bits >> 15 ? -size : size;
    }
};
