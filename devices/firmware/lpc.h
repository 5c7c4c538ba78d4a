/* The recogniser's arithmetic; mirrors voice_remote/fixed_point.py. Requires arithmetic right shifts. */
#ifndef LPC_H
#define LPC_H
#include <stdint.h>

enum { FRAME_SAMPLES = 256, HOP_SAMPLES = 80, LAG_COUNT = 13 };

/* A frame's r / E, or a codeword, in Q16. */
struct vector {
    int32_t values[LAG_COUNT];
};

/* Both take FRAME_SAMPLES pre-emphasised samples. */
int16_t lpc_compute_level(const int32_t *samples);
void lpc_analyse(const int32_t *samples, struct vector *frame);
void lpc_compute_codeword(const int64_t *autocorrelation, struct vector *word);
int32_t lpc_compute_distance(const struct vector *frame, const struct vector *word);

#endif
