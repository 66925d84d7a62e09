// Enough of CUDA to run the project's kernels on a CPU: the threads of a block are fibers that yield at barriers.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <ucontext.h>
#include <vector>

#define __device__
#define __global__
#define __grid_constant__
#define __noinline__ static
#define __shared__ static
#define __launch_bounds__(...)
using std::min;

static struct { unsigned x; } threadIdx, blockIdx, gridDim;
static ucontext_t scheduler, fibers[256];
static void __syncthreads() { swapcontext(&fibers[threadIdx.x], &scheduler); }

template <class To, class From> static To bits_as(From from) { To to; std::memcpy(&to, &from, sizeof to); return to; }
static double __longlong_as_double(long long bits) { return bits_as<double>(bits); }
static long long __double_as_longlong(double value) { return bits_as<long long>(value); }
static float __uint_as_float(unsigned bits) { return bits_as<float>(bits); }
static unsigned __float_as_uint(float value) { return bits_as<unsigned>(value); }
static float half_to_float(unsigned short bits) { return bits_as<_Float16>(bits); }
static unsigned short float_to_half(float value) { return bits_as<unsigned short>((_Float16)value); }
static double __dadd_rn(double a, double b) { return a + b; }
static double __dmul_rn(double a, double b) { return a * b; }
template <class T> static void atomicAdd(T* to, T value) { *to += value; }
template <class T> static void atomicMax(T* to, T value) { *to = std::max(*to, value); }

template <class Arguments> static int emulate(void (*kernel)(Arguments), int blocks, const char* data, size_t size) {
    if (size != sizeof(Arguments)) return 1;
    static std::vector<char> stacks(256 << 15);
    static void (*function)(Arguments);
    static Arguments arguments;
    static int running;
    function = kernel, std::memcpy(&arguments, data, size), gridDim.x = blocks;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        for (int i = 0; i < 256; ++i) {
            getcontext(&fibers[i]);
            fibers[i].uc_stack = {&stacks[i << 15], 0, 1 << 15};
            fibers[i].uc_link = &scheduler;
            makecontext(&fibers[i], +[] { function(arguments), --running; }, 0);
        }
        for (running = 256; running;) {
            if (running != 256) return 2;  // some threads ended while others wait at a barrier
            for (threadIdx.x = 0; threadIdx.x < 256; ++threadIdx.x) swapcontext(&scheduler, &fibers[threadIdx.x]);
        }
    }
    return 0;
}
