// Keeps the stream busy until the host has queued the work to be timed and raised `released` to this ticket.
// The limit frees the stream when that work itself waits for the device.

extern "C" __global__ void NAME(long long limit_cycles, const volatile long long* released, long long ticket) {
    long long start = clock64();
    while (*released < ticket && clock64() - start < limit_cycles) {
    }
}
