#include "recogniser.h"
#include "endpoints.h"
#include "lbg.h"

enum { MAX_SAMPLES = 32000, MAX_FRAMES = 1 + (MAX_SAMPLES - FRAME_SAMPLES) / HOP_SAMPLES };
enum { CLIPPING_LEVEL = 32700, MAX_CLIPPED_SAMPLES = 80, MIN_PEAK = 64, MIN_WORD_FRAMES = 8 };
enum { TOLERANCE = 24, EMPHASIS = 31130 };

/* The stored enrolment takes come first, followed by the current utterance. */
static struct vector frames[2 * MAX_FRAMES];
static int take_ends[2], take_count, stored_frame_count;
static int16_t levels[MAX_FRAMES];
static struct span word;

static struct {
    int32_t window[FRAME_SAMPLES], previous, peak;
    uint32_t sample_count, clipped_count;
    int filled, frame_count;
} input;

static struct codebook codebooks[MAX_WORDS];
static int64_t summed_spreads;
static int word_count;

void recogniser_begin(void)
{
    input.previous = input.peak = 0;
    input.sample_count = input.clipped_count = 0;
    input.filled = input.frame_count = 0;
}

void recogniser_add_sample(int16_t sample)
{
    int32_t magnitude = sample < 0 ? -(int32_t)sample : sample;
    /* With both takes stored, the buffer has no space for more frames, and none are needed. */
    if (++input.sample_count > MAX_SAMPLES || take_count == 2)
        return;
    input.clipped_count += magnitude >= CLIPPING_LEVEL;
    input.peak = magnitude > input.peak ? magnitude : input.peak;
    input.window[input.filled++] = sample - (EMPHASIS * input.previous >> 15);
    input.previous = sample;
    if (input.filled == FRAME_SAMPLES) {
        levels[input.frame_count] = lpc_compute_level(input.window);
        lpc_analyse(input.window, &frames[stored_frame_count + input.frame_count++]);
        for (input.filled = 0; input.filled < FRAME_SAMPLES - HOP_SAMPLES; input.filled++)
            input.window[input.filled] = input.window[input.filled + HOP_SAMPLES];
    }
}

uint8_t recogniser_end(uint32_t *count)
{
    *count = input.sample_count;
    word = find_word(levels, input.sample_count > MAX_SAMPLES ? 0 : input.frame_count);
    if (input.sample_count > MAX_SAMPLES)
        return TOO_LONG;
    if (input.clipped_count > MAX_CLIPPED_SAMPLES)
        return TOO_LOUD;
    if (input.peak < MIN_PEAK)
        return TOO_QUIET;
    return word.count < MIN_WORD_FRAMES ? TOO_FAST : NO_VERDICT;
}

struct match recogniser_match(uint8_t fault)
{
    struct match best = {fault ? fault : REJECTED, NO_WORD, 0, 0};
    if (!word_count || !word.count)
        return best;
    for (int w = 0; w < word_count; w++) {
        uint32_t distance =
            lbg_compute_mean_distance(frames + stored_frame_count + word.first, word.count, &codebooks[w]);
        if (w == 0 || distance < best.distance) {
            best.word = (uint8_t)w;
            best.distance = distance;
        }
    }
    best.threshold = (uint32_t)(TOLERANCE * summed_spreads / (16 * word_count));
    if (!fault && best.distance <= best.threshold)
        best.verdict = ACCEPTED;
    return best;
}

void recogniser_store_take(void)
{
    for (int n = 0; n < word.count; n++)
        frames[stored_frame_count + n] = frames[stored_frame_count + word.first + n];
    take_ends[take_count++] = stored_frame_count += word.count;
}

void recogniser_drop_takes(void)
{
    take_count = stored_frame_count = 0;
}

void recogniser_train_word(void)
{
    struct codebook *codebook = &codebooks[word_count++];
    int first = take_ends[0], second = stored_frame_count - first;
    int64_t spread;
    lbg_train(frames + first, second, codebook);
    spread = lbg_compute_mean_distance(frames, first, codebook);
    lbg_train(frames, first, codebook);
    spread += lbg_compute_mean_distance(frames + first, second, codebook);
    summed_spreads += spread / 2;
    lbg_train(frames, stored_frame_count, codebook);
}

void recogniser_erase_words(void)
{
    word_count = 0;
    summed_spreads = 0;
}

int recogniser_get_word_count(void)
{
    return word_count;
}
