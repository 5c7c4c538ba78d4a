/* Codebook training by the Linde-Buzo-Gray algorithm; mirrors voice_remote/lbg.py. */
#ifndef LBG_H
#define LBG_H
#include "lpc.h"

enum { CODEBOOK_SIZE = 8 };

struct codebook {
    struct vector words[CODEBOOK_SIZE];
};

void lbg_train(const struct vector *frames, int count, struct codebook *codebook);
uint32_t lbg_compute_mean_distance(const struct vector *frames, int count, const struct codebook *codebook);

#endif
