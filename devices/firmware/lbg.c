#include "lbg.h"

enum { MAX_ITERATIONS = 12, CONVERGENCE_RATIO = 100 };

struct cell {
    int64_t mean[LAG_COUNT];
    int32_t max_distance;
    int count, farthest;
};

static int find_nearest(const struct vector *frame, const struct codebook *codebook, int size, int32_t *min_distance)
{
    int best = 0;
    *min_distance = lpc_compute_distance(frame, &codebook->words[0]);
    for (int c = 1; c < size; c++) {
        int32_t distance = lpc_compute_distance(frame, &codebook->words[c]);
        if (distance < *min_distance) {
            *min_distance = distance;
            best = c;
        }
    }
    return best;
}

/* Assigns each frame to its nearest cell, and returns the total distortion. An empty cell gets the farthest frame. */
static int64_t assign_frames(const struct vector *frames, int count, const struct codebook *codebook, int size,
                             struct cell *cells)
{
    int64_t total = 0;
    int32_t max_distance = -1;
    int farthest = 0;
    for (int c = 0; c < size; c++)
        cells[c] = (struct cell){.max_distance = -1};
    for (int n = 0; n < count; n++) {
        int32_t distance;
        struct cell *cell = &cells[find_nearest(&frames[n], codebook, size, &distance)];
        total += distance;
        cell->count++;
        for (int lag = 0; lag < LAG_COUNT; lag++)
            cell->mean[lag] += frames[n].values[lag];
        if (distance > cell->max_distance) {
            cell->max_distance = distance;
            cell->farthest = n;
        }
        if (distance > max_distance) {
            max_distance = distance;
            farthest = n;
        }
    }
    for (int c = 0; c < size; c++) {
        if (!cells[c].count)
            cells[c].farthest = farthest;
        for (int lag = 0; cells[c].count && lag < LAG_COUNT; lag++)
            cells[c].mean[lag] /= cells[c].count;
    }
    return total;
}

/* Computes the codeword of `weight` times the cell's mean, plus its farthest frame if `perturb` is set. */
static void fit_codeword(const struct vector *frames, const struct cell *cell, int weight, int perturb,
                         struct vector *word)
{
    int64_t r[LAG_COUNT];
    for (int lag = 0; lag < LAG_COUNT; lag++)
        r[lag] = weight * cell->mean[lag] + (perturb ? frames[cell->farthest].values[lag] : 0);
    lpc_compute_codeword(r, word);
}

void lbg_train(const struct vector *frames, int count, struct codebook *codebook)
{
    static struct cell cells[CODEBOOK_SIZE];
    int size = 1, iteration_count = MAX_ITERATIONS;
    int64_t previous_total = 0;
    assign_frames(frames, count, codebook, 1, cells); /* with one cell, its mean does not depend on its codeword */
    fit_codeword(frames, &cells[0], 1, 0, &codebook->words[0]);
    for (;;) {
        int64_t total = assign_frames(frames, count, codebook, size, cells);
        if (iteration_count < MAX_ITERATIONS &&
            (iteration_count == 0 || (previous_total - total) * CONVERGENCE_RATIO > total)) {
            for (int c = 0; c < size; c++)
                fit_codeword(frames, &cells[c], 1, !cells[c].count, &codebook->words[c]);
            iteration_count++;
            previous_total = total;
        } else if (size < CODEBOOK_SIZE) {
            for (int c = 0; c < size; c++)
                fit_codeword(frames, &cells[c], 15, 1, &codebook->words[size + c]);
            size *= 2;
            iteration_count = 0;
        } else {
            return;
        }
    }
}

uint32_t lbg_compute_mean_distance(const struct vector *frames, int count, const struct codebook *codebook)
{
    int64_t total = 0;
    for (int n = 0; n < count; n++) {
        int32_t distance;
        find_nearest(&frames[n], codebook, CODEBOOK_SIZE, &distance);
        total += distance;
    }
    return (uint32_t)(total / count);
}
