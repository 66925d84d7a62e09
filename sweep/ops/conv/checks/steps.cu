// One step of the reference after the convolution, in fp64. steps.py has the same for the host.

enum { ADD, MUL, CLAMP, LEAKY_RELU, SIGMOID, TANH, SILU, GELU, ROUND };

struct Step {
    double* values;
    i64 count, kind, type;  // the type of the side input, or the one to round to
    const void* side;
    Axes to_side;
    double first, second;
};

__device__ inline double apply(const Step& step, double value, double side) {
    switch (step.kind) {
        case ADD: return step.first * value + step.second * side;
        case MUL: return value * side;
        case CLAMP: return fmin(fmax(value, step.first), step.second);
        case LEAKY_RELU: return value < 0 ? step.first * value : value;
        case SIGMOID: return 1 / (1 + exp(-value));
        case TANH: return tanh(value);
        case SILU: return value / (1 + exp(-value));
        case GELU: return value / 2 * erfc(-value / sqrt(2.0));
        default: return to_value(to_bits(value, step.type), step.type);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) apply_step(const Step a) {
    FOR_EACH(i, a.count) {
        const double side = a.side ? to_value(load_bits(a.side, translate(a.to_side, i), a.type), a.type) : 0;
        a.values[i] = apply(a, a.values[i], side);
    }
}
