// Kernels that visit each element once: generate, audit, compare.
// Their results are added to, or maximised into, words that start at zero.

constexpr u64 GOLDEN = 0x9E3779B97F4A7C15ull;
constexpr int CELL_BITS = 14;
enum { NO_SOURCE, NORMAL, UNIFORM, BERNOULLI, SIGNS, WHOLE };

struct Source { u64 key; i64 kind; double offset, scale, factor; const int* quantiles; };

__device__ inline u64 mix(u64 state) {
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ull;
    state = (state ^ state >> 27) * 0x94D049BB133111EBull;
    return state ^ state >> 31;
}

__device__ inline double generate(const Source& source, u64 counter) {
    u64 random = mix(counter + source.key);
    i64 draw = random >> 11;
    if (source.kind == NORMAL) {
        const int* cell = source.quantiles + (random >> (64 - CELL_BITS));
        draw = cell[0] * (1ll << 32) + (cell[1] - cell[0]) * (i64)(random & 0xFFFFFFFF);
    }
    if (source.kind == BERNOULLI || source.kind == SIGNS)
        return (double)draw >= source.scale ? 0 : source.kind == SIGNS && (random & 1) ? -source.factor : source.factor;
    // A fused multiply-add would round differently from NumPy.
    const double value = __dadd_rn(source.offset, __dmul_rn(source.scale, (double)draw));
    return source.factor * (source.kind == WHOLE ? floor(value) : value);
}

template <class T> __device__ inline T block_sum(T value) {
    __shared__ T parts[THREADS];
    __syncthreads();
    parts[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < 16) for (int i = threadIdx.x + 16; i < THREADS; i += 16) parts[threadIdx.x] += parts[i];
    __syncthreads();
    if (threadIdx.x == 0) for (int i = 1; i < 16; ++i) value = parts[0] += parts[i];
    return value;  // the sum, in thread 0
}

// Reading first spares all but a few threads the atomic.
__device__ inline void raise_to(u64* word, u64 value) { if (value > *(volatile u64*)word) atomicMax(word, value); }

struct Walk {
    i64 blocks;
    void* address;
    i64 type, guard, span, writes;  // guard and span in elements; a guard is a whole number of chunks
    Axes to_logical;
    Source source;
    struct Result { u64 hash, inverted_stray; }* result;
};

struct Walks { Walk each[4]; };
struct alignas(16) Chunk { u64 words[2]; };

// The 16 bytes from this offset on, in one access. False if they must be gone through element by element.
__device__ inline bool walk_whole_chunk(const Walk& a, i64 offset, int bits, u64& hash) {
    const int count = 128 / bits;
    Chunk* place = (Chunk*)((char*)a.address + offset * (bits / 8));
    if ((u64)place % 16) return false;
    if (offset + count <= 0 || offset >= a.span) {
        if (a.writes) *place = {{~0ull, ~0ull}};
        const Chunk guard = *place;
        return (guard.words[0] & guard.words[1]) == ~0ull;
    }
    i64 run = 0;
    u64 counter = (translate(a.to_logical, offset, &run) + 1) * GOLDEN;
    if (run < count || a.writes != (a.source.kind != NO_SOURCE)) return false;
    const u64 step = a.to_logical.axis[a.to_logical.count - 1].to * GOLDEN, mask = ~0ull >> (64 - bits);
    Chunk chunk = a.writes ? Chunk{} : *place;
#pragma unroll
    for (int i = 0; i < 2; ++i)
        for (int shift = 0; shift < 64; shift += bits, counter += step) {
            if (a.writes) chunk.words[i] |= to_bits(generate(a.source, counter), a.type) << shift;
            hash += mix(counter + (chunk.words[i] >> shift & mask));
        }
    if (a.writes) *place = chunk;
    return true;
}

// Walks buffers in memory order, guards and gaps included. A workspace's inside is passed over.
extern "C" __global__ void __launch_bounds__(THREADS) walk(const __grid_constant__ Walks all) {
    int which = 0;
    i64 block = blockIdx.x;
    while (block >= all.each[which].blocks) block -= all.each[which++].blocks;
    const Walk& a = all.each[which];
    const int type = a.type, bits = 8 * size_of(type), chunk = 128 / bits;
    const u64 poison = ~0ull >> (64 - bits);
    const i64 count = 2 * a.guard + (type == BYTE ? 0 : a.span);
    u64 hash = 0, inverted_stray = 0;
    for (i64 i = (block * THREADS + threadIdx.x) * chunk; i < count; i += a.blocks * THREADS * chunk) {
        const i64 first = i - a.guard + (type == BYTE && i >= a.guard ? a.span : 0);
        if (i + chunk <= count && walk_whole_chunk(a, first, bits, hash)) continue;
        for (i64 offset = first; offset < first + min((i64)chunk, count - i); ++offset) {
            u64 found = a.writes ? 0 : load_bits(a.address, offset, type);
            i64 logical = offset < 0 || offset >= a.span ? -1 : translate(a.to_logical, offset);
            u64 counter = (logical + 1) * GOLDEN;
            u64 wanted = logical < 0 ? poison : a.source.kind ? to_bits(generate(a.source, counter), type) : found;
            if (a.writes) store_bits(a.address, offset, type, found = wanted);
            if (logical >= 0) hash += mix(counter + found);
            if (found != wanted && !inverted_stray) inverted_stray = ~(u64)(offset + a.guard);
        }
    }
    if (inverted_stray) raise_to(&a.result->inverted_stray, inverted_stray);
    hash = block_sum(hash);
    if (threadIdx.x == 0) atomicAdd(&a.result->hash, hash);
}

struct Compare {
    const double* expected;
    const void* got;
    i64 count, type;
    Axes to_got;
    double relative, absolute, largest;
    struct Result { u64 beyond, fractions, inverted_first, worst; double squares; }* result;
};

extern "C" __global__ void __launch_bounds__(THREADS) compare(const Compare a) {
    const double infinity = __longlong_as_double(0x7FF0000000000000ll);
    u64 beyond = 0, fractions = 0, inverted_first = 0;
    double worst = 0, squares = 0;
    FOR_EACH(i, a.count) {
        double wanted = a.expected[i], got = to_value(load_bits(a.got, translate(a.to_got, i), a.type), a.type);
        double rounding = a.relative * fabs(wanted), bound = rounding + a.absolute;
        bool overflowed = got == copysign(infinity, wanted) && fabs(wanted) + bound > a.largest;
        double error = overflowed ? 0 : got != got ? infinity : fabs(got - wanted);
        fractions += fabs(got - rint(got)) > 0;
        if (error > bound && !beyond++) inverted_first = ~(u64)i;
        if (error > worst * bound) worst = error / bound;
        if (error > rounding) squares += (error - rounding) * (error - rounding);
    }
    if (beyond) atomicAdd(&a.result->beyond, beyond), raise_to(&a.result->inverted_first, inverted_first);
    // Doubles that are not negative sort as their bits do.
    __shared__ u64 block_worst;
    if (threadIdx.x == 0) block_worst = 0;
    __syncthreads();
    raise_to(&block_worst, __double_as_longlong(worst));
    fractions = block_sum(fractions);
    squares = block_sum(squares);
    if (threadIdx.x == 0) {
        atomicAdd(&a.result->fractions, fractions);
        atomicAdd(&a.result->squares, squares);
        raise_to(&a.result->worst, block_worst);
    }
}

struct CompareRows { Compare of; i64 width; double rms; };

// row_bounds.py, with a thread for each row. The variances follow the expected values.
extern "C" __global__ void __launch_bounds__(THREADS) compare_rows(const CompareRows rows) {
    const Compare& a = rows.of;
    const double infinity = __longlong_as_double(0x7FF0000000000000ll);
    u64 beyond = 0, inverted_first = 0;
    double worst = 0;
    FOR_EACH(row, a.count / rows.width) {
        // A row is gone through again, with the narrower bound, only if it fails as a whole.
        for (double spreads = a.absolute;; spreads = rows.rms) {
            u64 found = 0, inverted = 0;
            double squares = 0, allowed = a.absolute * a.absolute;
            for (i64 i = row * rows.width; i < (row + 1) * rows.width; ++i) {
                const double spread = sqrt(a.expected[a.count + i]), wanted = a.expected[i];
                if (!(spread > 0)) continue;
                const double got = to_value(load_bits(a.got, translate(a.to_got, i), a.type), a.type);
                const double rounding = a.relative * fabs(wanted), bound = rounding + spreads * spread;
                const double error = got != got ? infinity : fabs(got - wanted), excess = fmax(error - rounding, 0.0) / spread;
                if (error > bound && !found++) inverted = ~(u64)i;
                if (error > worst * bound) worst = error / bound;
                squares += excess * excess, allowed += rows.rms * rows.rms;
            }
            if (squares > allowed && spreads != rows.rms) continue;
            beyond += found;
            if (inverted > inverted_first) inverted_first = inverted;
            break;
        }
    }
    if (beyond) atomicAdd(&a.result->beyond, beyond), raise_to(&a.result->inverted_first, inverted_first);
    raise_to(&a.result->worst, __double_as_longlong(worst));
}
