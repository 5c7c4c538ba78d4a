#include "endpoints.h"

enum { NOISE_FLOOR_MARGIN = 32, MIN_PEAK_MARGIN = 96, MAX_PEAK_MARGIN = 192, HANGOVER_FRAMES = 15 };

struct span find_word(const int16_t *levels, int count)
{
    int peak = 0, min_index = 0, threshold, first, last;
    if (!count)
        return (struct span){0, 0};
    for (int n = 1; n < count; n++) {
        peak = levels[n] > levels[peak] ? n : peak;
        min_index = levels[n] < levels[min_index] ? n : min_index;
    }
    threshold = levels[min_index] + NOISE_FLOOR_MARGIN;
    if (threshold < levels[peak] - MAX_PEAK_MARGIN)
        threshold = levels[peak] - MAX_PEAK_MARGIN;
    if (threshold > levels[peak] - MIN_PEAK_MARGIN)
        threshold = levels[peak] - MIN_PEAK_MARGIN;
    first = last = peak;
    for (int n = peak; n >= 0 && first - n <= HANGOVER_FRAMES; n--)
        first = levels[n] >= threshold ? n : first;
    for (int n = peak; n < count && n - last <= HANGOVER_FRAMES; n++)
        last = levels[n] >= threshold ? n : last;
    return (struct span){first, last - first + 1};
}
