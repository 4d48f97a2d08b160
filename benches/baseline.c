/* QKLMS as a C programmer who wants speed would write it: a column for each feature, loops that
 * the compiler vectorises, and the C library's vector exp. */
#include <math.h>
#include <stdlib.h>

void qklms(const double *inputs, const double *targets, long samples, long features,
           double sigma, double step_size, double quantization, double *guesses) {
    /* An odd number of cache lines between columns keeps them out of each other's cache sets. */
    const long stride = (samples + 15) / 16 * 16 + 8;
    double *restrict columns = aligned_alloc(64, sizeof(double) * stride * features);
    double *restrict weights = aligned_alloc(64, sizeof(double) * stride);
    double *restrict squared = aligned_alloc(64, sizeof(double) * stride);
    const double rate = -0.5 / (sigma * sigma);
    long size = 0;

    for (const double *x = inputs; x < inputs + samples * features; x += features) {
        for (long j = 0; j < size; j++) squared[j] = (columns[j] - *x) * (columns[j] - *x);
        for (long k = 1; k < features; k++) {
            for (long j = 0; j < size; j++) {
                const double offset = columns[k * stride + j] - x[k];
                squared[j] += offset * offset;
            }
        }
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
