/* The recogniser; mirrors voice_remote/recogniser.py. It analyses samples as they arrive, and stores only frames. */
#ifndef RECOGNISER_H
#define RECOGNISER_H
#include <stdint.h>

enum { MAX_WORDS = 24, NO_WORD = 255 };
enum { NO_VERDICT, ACCEPTED, REJECTED, TOO_LOUD, TOO_QUIET, TOO_FAST, TOO_LONG };

struct match {
    uint8_t verdict, word;
    uint32_t distance, threshold;
};

void recogniser_begin(void);
void recogniser_add_sample(int16_t sample);
/* Detects the endpoints and writes the number of samples to `count`. Returns the fault, or NO_VERDICT. */
uint8_t recogniser_end(uint32_t *count);
struct match recogniser_match(uint8_t fault);

/* Training: store the last utterance as a take, twice, then train a word from both takes. */
void recogniser_store_take(void);
void recogniser_drop_takes(void);
void recogniser_train_word(void);
void recogniser_erase_words(void);
int recogniser_get_word_count(void);

#endif
