// Holds a stream until the host has written a number, or until the cycles are over.

struct Gate { const volatile u64* opened; u64 number; i64 cycles; };

extern "C" __global__ void __launch_bounds__(THREADS) gate(const Gate a) {
    const i64 start = clock64();
    if (threadIdx.x == 0) while (*a.opened < a.number && clock64() - start < a.cycles) {}
}
