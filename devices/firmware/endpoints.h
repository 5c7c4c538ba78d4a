/* Endpoint detection; mirrors voice_remote/endpoints.py. */
#ifndef ENDPOINTS_H
#define ENDPOINTS_H
#include <stdint.h>

struct span {
    int first, count;
};

struct span find_word(const int16_t *levels, int count);

#endif
