/* The filters as a C programmer who wants speed would write them: a column for each feature, loops
 * that the compiler vectorises, and the C library's vector exp. */
#include <math.h>
#include <stdlib.h>

/* An odd number of cache lines between columns keeps them out of each other's cache sets. */
static long stride_for(long samples) { return (samples + 15) / 16 * 16 + 8; }

static void measure(const double *restrict columns, long stride, long size, long features,
                    const double *x, double *restrict squared) {
    for (long j = 0; j < size; j++) squared[j] = (columns[j] - *x) * (columns[j] - *x);
    for (long k = 1; k < features; k++) {
        for (long j = 0; j < size; j++) {
            const double offset = columns[k * stride + j] - x[k];
            squared[j] += offset * offset;
        }
    }
}

void qklms(const double *inputs, const double *targets, long samples, long features,
           double sigma, double step_size, double quantization, double *guesses) {
    const long stride = stride_for(samples);
    double *restrict columns = aligned_alloc(64, sizeof(double) * stride * features);
    double *restrict weights = aligned_alloc(64, sizeof(double) * stride);
    double *restrict squared = aligned_alloc(64, sizeof(double) * stride);
    const double rate = -0.5 / (sigma * sigma);
    long size = 0;

    for (const double *x = inputs; x < inputs + samples * features; x += features) {
        measure(columns, stride, size, features, x, squared);
        double guess = 0, least = 1e308;
        for (long j = 0; j < size; j++) {
            /* exp is slow where its result would be subnormal. */
            guess += weights[j] * exp(fmax(rate * squared[j], -600));
            least = fmin(least, squared[j]);
        }
        long chosen = 0;
        if (least > quantization * quantization) {
            chosen = size++;
            weights[chosen] = 0;
            for (long k = 0; k < features; k++) columns[k * stride + chosen] = x[k];
        } else {
            while (squared[chosen] > least) chosen++;
        }
        weights[chosen] += step_size * (*targets++ - guess);
        *guesses++ = guess;
    }
    free(columns);
    free(weights);
    free(squared);
}

void mknlms_cs(const double *inputs, const double *targets, long samples, long features,
               const double *sigmas, long kernels, double step_size, double coherence,
               double regularization, double *guesses) {
    const long stride = stride_for(samples);
    double *restrict columns = aligned_alloc(64, sizeof(double) * stride * features);
    double *restrict weights = aligned_alloc(64, sizeof(double) * stride * kernels);
    double *restrict values = aligned_alloc(64, sizeof(double) * stride * kernels);
    double *restrict squared = aligned_alloc(64, sizeof(double) * stride);
    long size = 0;

    for (const double *x = inputs; x < inputs + samples * features; x += features) {
        measure(columns, stride, size, features, x, squared);
        double guess = 0, energy = regularization, peak = 0;
        for (long m = 0; m < kernels; m++) {
            const double rate = -0.5 / (sigmas[m] * sigmas[m]);
            for (long j = 0; j < size; j++) {
                /* Its square must not be subnormal either. */
                const double value = values[m * stride + j] = exp(fmax(rate * squared[j], -300));
                guess += weights[m * stride + j] * value;
                energy += value * value;
                peak = fmax(peak, value);
            }
        }
        if (peak <= coherence) {
            for (long k = 0; k < features; k++) columns[k * stride + size] = x[k];
            for (long m = 0; m < kernels; m++) weights[m * stride + size] = 0, values[m * stride + size] = 1;
            energy += kernels;
            size++;
        }
        const double step = step_size * (*targets++ - guess) / energy;
        for (long m = 0; m < kernels; m++) {
            for (long j = 0; j < size; j++) weights[m * stride + j] += step * values[m * stride + j];
        }
        *guesses++ = guess;
    }
    free(columns);
    free(weights);
    free(values);
    free(squared);
}
