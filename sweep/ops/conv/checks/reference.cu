// The reference convolution, in fp64 with 64-bit offsets. It calls no library and needs no scratch memory.
//
// Within a group there are three kinds of index: a PIXEL of the output (image, position), a PATCH element
// (input channel, filter tap) and an output CHANNEL. x is indexed by pixel and patch, w by channel and patch,
// y by pixel and channel. So each function is a matrix product that sums over one kind, and adds the sums
// to a result that starts at zero.

enum { X, W, Y };
enum { PIXEL, PATCH, CHANNEL };
enum { FWD, DGRAD, WGRAD };

struct Convolution {
    void* address[3];  // the result's is of doubles
    i64 strides[3][5];
    i64 input[3], filter[3], output[3], pad[3], stride[3], dilation[3];
    i64 count[3];  // by kind of index
    i64 groups, channels, type, mirrored, channels_last;
    i64 lane_bits;  // of x and w: 2^lane_bits channels lie side by side, and their stride is that of such vectors
    i64 splits, split_length;  // the sum is shared out, where the result is too small to fill the GPU
};

// What one index adds to the offsets in its two tensors, and to the position in the input.
struct Index { i64 offset[3]; int position[3], valid; };

template <int KIND> __device__ inline Index locate(const Convolution& c, u64 number, i64 group) {
    Index index = {{0, 0, 0}, {0, 0, 0}, number < (u64)c.count[KIND]};
    if (KIND == CHANNEL) {
        i64 channel = group * c.count[CHANNEL] + number;
        index.offset[W] = channel * c.strides[W][0];
        index.offset[Y] = channel * c.strides[Y][1];
        return index;
    }
    i64 fast_channel = KIND == PATCH && c.channels_last ? peel(number, c.channels) : 0;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
        i64 at = peel(number, KIND == PIXEL ? c.output[axis] : c.filter[axis]);
        i64 position = KIND == PIXEL ? at * c.stride[axis] - c.pad[axis]
                                     : (c.mirrored ? c.filter[axis] - 1 - at : at) * c.dilation[axis];
        index.position[axis] = (int)position;
        index.offset[X] += position * c.strides[X][2 + axis];
        index.offset[KIND == PIXEL ? Y : W] += at * c.strides[KIND == PIXEL ? Y : W][2 + axis];
    }
    if (KIND == PIXEL) {
        index.offset[X] += number * c.strides[X][0];
        index.offset[Y] += number * c.strides[Y][0];
    } else {
        const i64 channel = number + fast_channel, lane = channel & ((1 << c.lane_bits) - 1);
        index.offset[X] += ((group * c.channels + channel) >> c.lane_bits) * c.strides[X][1] + lane;
        index.offset[W] += (channel >> c.lane_bits) * c.strides[W][1] + lane;
    }
    return index;
}

template <int TENSOR> __device__ inline bool exists(const Convolution& c, const Index& a, const Index& b) {
    bool inside = a.valid & b.valid;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
        if (TENSOR == X) inside &= (unsigned)a.position[axis] + (unsigned)b.position[axis] < (unsigned)c.input[axis];
    return inside;
}

template <int TENSOR> __device__ inline u64 fetch(const Convolution& c, const Index& a, const Index& b, int type) {
    return exists<TENSOR>(c, a, b) ? load_bits(c.address[TENSOR], a.offset[TENSOR] + b.offset[TENSOR], type) : 0;
}

template <int TENSOR> __device__ inline void add(const Convolution& c, const Index& a, const Index& b, double sum) {
    if (exists<TENSOR>(c, a, b)) atomicAdd((double*)c.address[TENSOR] + a.offset[TENSOR] + b.offset[TENSOR], sum);
}

// RESULT[ROW, COLUMN] += sum over INNER of LEFT[ROW, INNER] * RIGHT[INNER, COLUMN]
template <int FUNCTION> struct Product {
    static constexpr int ROW = FUNCTION == WGRAD ? PATCH : PIXEL;
    static constexpr int COLUMN = FUNCTION == DGRAD ? PATCH : CHANNEL;
    static constexpr int INNER = PIXEL + PATCH + CHANNEL - ROW - COLUMN;
    static constexpr int LEFT = FUNCTION == DGRAD ? Y : X;
    static constexpr int RIGHT = FUNCTION == WGRAD ? Y : W;
    static constexpr int RESULT = X + W + Y - LEFT - RIGHT;
};

// The kind of index along which a tensor is contiguous. Neighbouring threads should follow it.
__device__ inline int contiguous(const Convolution& c, int tensor) {
    return tensor == W ? PATCH : !c.channels_last ? PIXEL : tensor == X ? PATCH : CHANNEL;
}

constexpr int TILE = 64, STEP = 16;

typedef double Slab[STEP][TILE + 4];  // padded so that the lanes of a warp read from different banks

// A warp adds four terms to each of 16 x 8 sums. A lane has the two from (row + lane / 4, column + lane % 4 * 2) on,
// and the two that lie eight rows below them.
__device__ inline void add_products(double (&sums)[4], const Slab& left, const Slab& right, int k, int row, int column) {
    const int lane = threadIdx.x % 32;
    row += lane / 4;
#if __CUDA_ARCH__ == 900
    const int term = k + lane % 4;
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(left[term][row]), "d"(left[term][row + 8]), "d"(right[term][column + lane / 4]));
#else
    for (int term = k; term < k + 4; ++term)
        for (int i = 0; i < 4; ++i) sums[i] += left[term][row + i / 2 * 8] * right[term][column + lane % 4 * 2 + i % 2];
#endif
}

// Calls `use` with the type, as a constant if it is a common one. That keeps the choice out of the loops in `use`.
template <class Use> __device__ inline void with_type(int type, Use use) {
    if (type == FP16) use(FP16);
    else if (type == BF16) use(BF16);
    else if (type == FP32) use(FP32);
    else use(type);
}

// A block computes TILE x TILE sums, and a warp 32 x 16 of them.
template <int FUNCTION> __device__ inline void tiled(const Convolution& c) {
    typedef Product<FUNCTION> P;
    __shared__ Index rows[TILE], columns[TILE], inners[THREADS];
    __shared__ Slab left, right;
    const int thread = threadIdx.x, low = thread % 16, high = thread / 16;
    u64 block = blockIdx.x;
    const i64 first_column = peel(block, (c.count[P::COLUMN] + TILE - 1) / TILE) * TILE;
    const i64 first_row = peel(block, (c.count[P::ROW] + TILE - 1) / TILE) * TILE;
    const i64 begin = peel(block, c.splits) * c.split_length, group = block;
    const i64 end = min(begin + c.split_length, c.count[P::INNER]);
    if (thread < TILE) rows[thread] = locate<P::ROW>(c, first_row + thread, group);
    else if (thread < 2 * TILE) columns[thread - TILE] = locate<P::COLUMN>(c, first_column + thread - TILE, group);

    const bool left_flat = contiguous(c, P::LEFT) == P::INNER, right_flat = contiguous(c, P::RIGHT) == P::INNER;
    const int left_row = left_flat ? high : low, left_step = left_flat ? low : high;
    const int right_column = right_flat ? high : low, right_step = right_flat ? low : high;
    const int row = thread / 128 * 32, column = thread / 32 % 4 * 16, lane = thread % 32;
    double sums[2][2][4] = {};

    for (i64 chunk = begin; chunk < end; chunk += THREADS) {
        inners[thread] = locate<P::INNER>(c, chunk + thread, group);
        __syncthreads();
        const int length = (int)min((i64)THREADS, end - chunk);
        u64 next_left[4], next_right[4];
        auto prefetch = [&](int step) {
            const Index for_left = inners[step + left_step], for_right = inners[step + right_step];
            with_type(c.type, [&](int type) {
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    next_left[i] = fetch<P::LEFT>(c, rows[left_row + 16 * i], for_left, type);
                    next_right[i] = fetch<P::RIGHT>(c, columns[right_column + 16 * i], for_right, type);
                }
            });
        };
        prefetch(0);
        for (int step = 0; step < length; step += STEP) {
            with_type(c.type, [&](int type) {
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    left[left_step][left_row + 16 * i] = to_value(next_left[i], type);
                    right[right_step][right_column + 16 * i] = to_value(next_right[i], type);
                }
            });
            __syncthreads();
            if (step + STEP < length) prefetch(step + STEP);
#pragma unroll
            for (int k = 0; k < STEP; k += 4)
#pragma unroll
                for (int i = 0; i < 2; ++i)
#pragma unroll
                    for (int j = 0; j < 2; ++j) add_products(sums[i][j], left, right, k, row + 16 * i, column + 8 * j);
            __syncthreads();
        }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            const Index& at = columns[column + j / 2 * 8 + lane % 4 * 2 + j % 2];
            add<P::RESULT>(c, rows[row + 8 * i + lane / 4], at, sums[i / 2][j / 2][i % 2 * 2 + j % 2]);
        }
}

// A thread computes one sum. For groups of few channels, whose tiles would be nearly empty.
template <int FUNCTION> __device__ inline void direct(const Convolution& c) {
    typedef Product<FUNCTION> P;
    FOR_EACH(i, c.groups * c.splits * c.count[P::ROW] * c.count[P::COLUMN]) {
        u64 rest = i;
        const i64 fast_group = c.channels_last ? peel(rest, c.groups) : 0, split = peel(rest, c.splits);
        const i64 row_number = peel(rest, c.count[P::ROW]), column_number = peel(rest, c.count[P::COLUMN]);
        const i64 group = fast_group + rest;
        const Index row = locate<P::ROW>(c, row_number, group), column = locate<P::COLUMN>(c, column_number, group);
        double sum = 0;
        for (i64 number = split; number < c.count[P::INNER]; number += c.splits) {
            const Index inner = locate<P::INNER>(c, number, group);
            const u64 left = fetch<P::LEFT>(c, row, inner, c.type), right = fetch<P::RIGHT>(c, inner, column, c.type);
            sum += to_value(left, c.type) * to_value(right, c.type);
        }
        add<P::RESULT>(c, row, column, sum);
    }
}

#define KERNEL(name, body) \
    extern "C" __global__ void __launch_bounds__(THREADS, 2) name(const Convolution c) { body(c); }
KERNEL(tiled_fwd, tiled<FWD>)
KERNEL(tiled_dgrad, tiled<DGRAD>)
KERNEL(tiled_wgrad, tiled<WGRAD>)
KERNEL(direct_fwd, direct<FWD>)
KERNEL(direct_dgrad, direct<DGRAD>)
KERNEL(direct_wgrad, direct<WGRAD>)
