#include "lpc.h"

#define WHITENING_BITS 9
#define MAX_STORED (INT32_C(1) << 29)
#define MAX_REFLECTION ((INT32_C(1) << 20) - 64)
#define MAX_DISTANCE (INT32_C(1) << 26)

/* The first half of the Hamming window, times 32767. */
static const int16_t HAMMING[FRAME_SAMPLES / 2] = {
    2621, 2626, 2640, 2663, 2695, 2736, 2786, 2845, 2913, 2990, 3077, 3172, 3275, 3388, 3509, 3639, 3778, 3924,
    4080, 4243, 4415, 4595, 4782, 4978, 5181, 5392, 5610, 5836, 6069, 6308, 6555, 6809, 7069, 7336, 7608, 7888,
    8173, 8463, 8760, 9061, 9368, 9681, 9998, 10319, 10645, 10976, 11310, 11648, 11990, 12336, 12685, 13036,
    13391, 13748, 14108, 14470, 14833, 15199, 15566, 15934, 16303, 16674, 17044, 17416, 17787, 18158, 18529,
    18900, 19270, 19639, 20006, 20372, 20737, 21100, 21461, 21819, 22175, 22528, 22878, 23226, 23569, 23910,
    24246, 24578, 24907, 25231, 25550, 25864, 26174, 26478, 26778, 27071, 27359, 27641, 27917, 28187, 28450,
    28707, 28957, 29201, 29437, 29666, 29888, 30103, 30310, 30509, 30701, 30885, 31060, 31228, 31387, 31538,
    31681, 31815, 31941, 32058, 32166, 32265, 32356, 32438, 32510, 32574, 32629, 32674, 32711, 32738, 32757,
    32766};

static int32_t saturate_value(int64_t value, int32_t limit)
{
    return value > limit ? limit : value < -limit ? -limit : (int32_t)value;
}

static int count_bits(int64_t value)
{
    int bits = 0;
    while (value >> bits)
        bits++;
    return bits;
}

static int64_t shift_right(int64_t value, int bit_count)
{
    return bit_count >= 0 ? value >> bit_count : value * (INT64_C(1) << -bit_count);
}

/* Scales the autocorrelation to 30 bits in r, and finds A(z) in Q20. Returns the residual, on the scale of r. */
static int32_t solve_levinson_durbin(const int64_t *autocorrelation, int32_t *r, int32_t *a)
{
    int64_t power = autocorrelation[0] > 1 ? autocorrelation[0] : 1, residual;
    int excess_bits = count_bits(power) - 30;
    for (int lag = 0; lag < LAG_COUNT; lag++) {
        int64_t value = autocorrelation[lag];
        r[lag] = (int32_t)shift_right(value > power ? power : value < -power ? -power : value, excess_bits);
        a[lag] = 0;
    }
    a[0] = INT32_C(1) << 20;
    residual = r[0] > 1 ? r[0] : 1;
    for (int i = 1; i < LAG_COUNT; i++) {
        int64_t total = 0, k;
        for (int j = 0; j < i; j++)
            total += (int64_t)a[j] * r[i - j];
        k = -saturate_value(total / residual, MAX_REFLECTION);
        for (int j = 0; j <= i / 2; j++) {
            int32_t low = a[j], high = a[i - j];
            a[j] = saturate_value(low + (k * high >> 20), MAX_STORED);
            a[i - j] = saturate_value(high + (k * low >> 20), MAX_STORED);
        }
        residual -= (k * k >> 10) * residual >> 30;
        residual = residual > 1 ? residual : 1;
    }
    return (int32_t)residual;
}

static void compute_autocorrelation(const int32_t *values, int count, int64_t *products)
{
    for (int lag = 0; lag < LAG_COUNT; lag++) {
        int64_t total = 0;
        for (int t = lag; t < count; t++)
            total += (int64_t)values[t - lag] * values[t];
        products[lag] = total;
    }
}

int16_t lpc_compute_level(const int32_t *samples)
{
    int64_t energy = 1, value;
    int crossings = 1, bits;
    for (int t = 0; t < FRAME_SAMPLES; t++) {
        energy += (int64_t)samples[t] * samples[t];
        crossings += t && (samples[t] < 0) != (samples[t - 1] < 0);
    }
    value = energy * crossings;
    bits = count_bits(value);
    return (int16_t)(16 * (bits - 1) + (shift_right(value, bits - 5) & 15));
}

void lpc_analyse(const int32_t *samples, struct vector *frame)
{
    static int32_t windowed[FRAME_SAMPLES];
    int32_t r[LAG_COUNT], a[LAG_COUNT], magnitude_bits = 0, residual;
    int64_t products[LAG_COUNT];
    int excess_bits;
    for (int t = 0; t < FRAME_SAMPLES; t++) {
        windowed[t] = samples[t] * HAMMING[t < FRAME_SAMPLES / 2 ? t : FRAME_SAMPLES - 1 - t];
        magnitude_bits |= windowed[t] < 0 ? -windowed[t] : windowed[t];
    }
    /* Each frame is scaled to fill 16 bits, so that a quiet one keeps its precision. */
    excess_bits = count_bits(magnitude_bits) - 15;
    for (int t = 0; excess_bits > 0 && t < FRAME_SAMPLES; t++)
        windowed[t] >>= excess_bits;
    compute_autocorrelation(windowed, FRAME_SAMPLES, products);
    products[0] += (products[0] >> WHITENING_BITS) + 1;
    residual = solve_levinson_durbin(products, r, a);
    for (int lag = 0; lag < LAG_COUNT; lag++)
        frame->values[lag] = saturate_value(r[lag] * INT64_C(65536) / residual, MAX_STORED);
}

void lpc_compute_codeword(const int64_t *autocorrelation, struct vector *word)
{
    int32_t r[LAG_COUNT], a[LAG_COUNT];
    int64_t products[LAG_COUNT];
    solve_levinson_durbin(autocorrelation, r, a);
    compute_autocorrelation(a, LAG_COUNT, products);
    for (int lag = 0; lag < LAG_COUNT; lag++) /* from Q40, doubling lags 1 and up */
        word->values[lag] = saturate_value(products[lag] >> (lag ? 23 : 24), MAX_STORED);
}

int32_t lpc_compute_distance(const struct vector *frame, const struct vector *word)
{
    int64_t total = 0;
    for (int lag = 0; lag < LAG_COUNT; lag++)
        total += (int64_t)frame->values[lag] * word->values[lag];
    total = (total >> 16) - 65536;
    return total < 0 ? 0 : saturate_value(total, MAX_DISTANCE);
}
