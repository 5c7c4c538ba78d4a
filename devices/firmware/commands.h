/* The voice remote's commands. */
#ifndef COMMANDS_H
#define COMMANDS_H
#include <stdint.h>

void commands_start(void);
/* Advances the sleep timer by the elapsed real time, unless the host controls the clock. */
void commands_tick(void);
void commands_add_busy_cycles(uint32_t cycles);
/* Returns the length of the reply, or -1 to reject the command. */
int commands_handle(uint8_t command, const uint8_t *payload, unsigned size, uint8_t *reply);

static inline uint32_t get_u32(const uint8_t *cursor)
{
    return cursor[0] | (uint32_t)cursor[1] << 8 | (uint32_t)cursor[2] << 16 | (uint32_t)cursor[3] << 24;
}

static inline uint8_t *put_u32(uint8_t *cursor, uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        *cursor++ = (uint8_t)(value >> shift);
    return cursor;
}

#endif
