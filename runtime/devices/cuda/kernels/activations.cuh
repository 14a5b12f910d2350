// Functions that formulas may call. Each passes a NaN on, so that an overflow upstream stays visible.

__device__ inline float clip(float x, float low, float high) {
    float raised = x < low ? low : x;
    return raised > high ? high : raised;
}

__device__ inline float relu(float x) { return x < 0.0f ? 0.0f : x; }

__device__ inline float sigmoid(float x) {
    if (sizeof(Element) == 4) return 1.0f / (1.0f + expf(-x));
    return __fdividef(1.0f, 1.0f + __expf(-x));
}

__device__ inline float softplus(float x) { return relu(x) + log1pf(expf(-fabsf(x))); }

__device__ inline float gelu(float x) {
    if (sizeof(Element) == 4) return 0.5f * x * (1.0f + erff(0.70710678f * x));
    // At two bytes an element erff would be the bottleneck, not memory. This is the normal distribution's tail by
    // Abramowitz and Stegun 26.2.17, whose error of 7.5e-8 is far below the output's rounding.
    float t = __fdividef(1.0f, 1.0f + 0.2316419f * fabsf(x));
    float series = t * (0.12741480f + t * (-0.14224837f + t * (0.71070687f + t * (-0.72657601f + t * 0.53070271f))));
    float tail = series * __expf(-0.5f * x * x);
    return x * (x < 0.0f ? tail : 1.0f - tail);
}

// 0.5 (1 + tanh u) is sigmoid(2 u).
__device__ inline float tanh_gelu(float x) { return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x)); }
