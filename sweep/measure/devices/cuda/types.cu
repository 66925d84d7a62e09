// Elements of a type that is known only at run time: one compilation serves every case.
// Each kernel takes one struct of 8-byte fields, which Python packs in the same order.

typedef long long i64;
typedef unsigned long long u64;

constexpr int THREADS = 256;
enum { FP16, BF16, FP32, INT32, FP64, BYTE, INT8, E4M3, E5M2 };

__device__ inline int size_of(int type) { return type <= BF16 ? 2 : type <= INT32 ? 4 : type == FP64 ? 8 : 1; }

__device__ inline u64 load_bits(const void* base, i64 offset, int type) {
    if (type <= BF16) return ((const unsigned short*)base)[offset];
    if (type <= INT32) return ((const unsigned*)base)[offset];
    if (type == FP64) return ((const u64*)base)[offset];
    return ((const unsigned char*)base)[offset];
}

__device__ inline void store_bits(void* base, i64 offset, int type, u64 bits) {
    if (type <= BF16) ((unsigned short*)base)[offset] = (unsigned short)bits;
    else if (type <= INT32) ((unsigned*)base)[offset] = (unsigned)bits;
    else if (type == FP64) ((u64*)base)[offset] = bits;
    else ((unsigned char*)base)[offset] = (unsigned char)bits;
}

__device__ inline double to_value(u64 bits, int type) {
    if (type == FP16) return half_to_float((unsigned short)bits);
    if (type <= FP32) return __uint_as_float((unsigned)bits << (type == BF16 ? 16 : 0));
    if (type == FP64) return __longlong_as_double(bits);
    if (type <= INT8) return type == INT8 ? (signed char)bits : (int)bits;
    // e5m2 is the upper half of an fp16. e4m3 lacks that one's highest exponent bit, and all ones is its only NaN.
    if (type == E5M2 || (bits & 127) == 127) return half_to_float((unsigned short)(bits << 8));
    return 256 * half_to_float((unsigned short)(bits >> 7 << 15 | (bits & 127) << 7));
}

__device__ inline u64 to_fp8(double value, int fraction_bits, double smallest_normal, double largest) {
    const double size = fmin(fabs(value), largest) / smallest_normal;
    const int octave = ilogb(fmax(size, 1.0));
    const int magnitude = (octave << fraction_bits) + (int)rint(ldexp(size, fraction_bits - octave));
    return magnitude | (u64)__double_as_longlong(value) >> 63 << 7;
}

// Rounds to nearest, ties to even. The integer and 8-bit types saturate.
__device__ inline u64 to_bits(double value, int type) {
    if (type == FP16) return float_to_half((float)value);
    if (type <= FP32) {
        unsigned bits = __float_as_uint((float)value);
        return type == FP32 ? bits : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
    if (type == FP64) return __double_as_longlong(value);
    if (type == INT32) return (unsigned)(int)rint(fmin(fmax(value, -2147483648.0), 2147483647.0));
    if (type == INT8) return (unsigned char)(int)rint(fmin(fmax(value, -128.0), 127.0));
    return type == E4M3 ? to_fp8(value, 3, 1.0 / 64, 448) : to_fp8(value, 2, 1.0 / 16384, 57344);
}

// Take the fastest digit off a mixed-radix number.
__device__ inline u64 peel(u64& number, u64 radix) {
    if (radix == 1) return 0;
    u64 rest = (number | radix) >> 32 ? number / radix : (unsigned)number / (unsigned)radix;
    u64 digit = number - rest * radix;
    number = rest;
    return digit;
}

// Up to five axes, slowest first, that map an offset in one arrangement of a tensor to an offset in another.
struct Axes { i64 count; struct { i64 extent, from, to; } axis[5]; };

// Gives -1 for an offset in a gap. `run` gets the number of elements that lie side by side from this one on.
__device__ inline i64 translate(const Axes& axes, u64 offset, i64* run = nullptr) {
    i64 result = 0;
#pragma unroll
    for (int i = 0; i < 5; ++i) {
        if (i >= axes.count) break;
        u64 index = offset;
        offset = peel(index, axes.axis[i].from);
        if (index >= (u64)axes.axis[i].extent) return -1;
        result += index * axes.axis[i].to;
        if (run && i == axes.count - 1 && axes.axis[i].from == 1) *run = axes.axis[i].extent - index;
    }
    return offset ? -1 : result;
}

#define FOR_EACH(i, count) \
    for (i64 i = (i64)blockIdx.x * THREADS + threadIdx.x; i < (count); i += (i64)gridDim.x * THREADS)
