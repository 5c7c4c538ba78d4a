#include "commands.h"
#include "appliance.h"
#include "hal.h"
#include "link.h"

enum { STATE = 0x10, KEY, BEGIN, AUDIO, END, INFRARED, CLOCK, COST };

static uint32_t last_tick_ms, busy_cycles;
static int host_controls_clock, in_utterance;

void commands_start(void)
{
    appliance_start();
}

void commands_tick(void)
{
    uint32_t now = hal_milliseconds();
    if (!host_controls_clock)
        appliance_advance_clock(now - last_tick_ms);
    last_tick_ms = now;
}

void commands_add_busy_cycles(uint32_t cycles)
{
    busy_cycles += cycles;
}

static uint8_t *put_text(uint8_t *cursor, const char *text)
{
    while (*text)
        *cursor++ = (uint8_t)*text++;
    return cursor;
}

static int write_hello_reply(uint8_t *reply)
{
    reply[0] = LINK_VERSION;
    reply[1] = LINK_WINDOW;
    reply[2] = LINK_MAX_PAYLOAD;
    return (int)(put_text(put_text(reply + 3, "voice-remote\nreference-1\n"), hal_serial()) - reply);
}

static int serialise_report(const struct report *report, uint8_t *reply)
{
    uint8_t *cursor = reply;
    *cursor++ = report->mode;
    *cursor++ = report->match.verdict;
    *cursor++ = (uint8_t)recogniser_get_word_count();
    *cursor++ = report->match.word;
    cursor = put_u32(put_u32(cursor, report->match.distance), report->match.threshold);
    cursor = put_u32(put_u32(put_u32(cursor, report->sample_count), report->send_count), report->code);
    for (int i = 0; i < 2 * LCD_WIDTH; i++)
        *cursor++ = (uint8_t)report->lcd[i / LCD_WIDTH][i % LCD_WIDTH];
    return (int)(cursor - reply);
}

int commands_handle(uint8_t command, const uint8_t *payload, unsigned size, uint8_t *reply)
{
    int was_in_utterance = in_utterance;
    if (command == AUDIO) {
        for (unsigned i = 0; in_utterance && i + 1 < size; i += 2)
            recogniser_add_sample((int16_t)(payload[i] | payload[i + 1] << 8));
        return 0;
    }
    in_utterance = 0;
    if (command == LINK_HELLO) {
        host_controls_clock = 0;
        return write_hello_reply(reply);
    }
    if (command == COST && !size)
        return (int)(put_u32(reply, busy_cycles) - reply);
    if (command == BEGIN && !size) {
        recogniser_begin();
        in_utterance = 1;
    } else if (command == END && !size && was_in_utterance) {
        appliance_end_utterance();
    } else if (command == KEY && size == 1 && *payload >= 'A' && *payload <= 'C') {
        appliance_press_key((char)*payload);
    } else if (command == INFRARED && size == 4) {
        appliance_receive_infrared(get_u32(payload));
    } else if (command == CLOCK && size == 4) {
        host_controls_clock = 1;
        appliance_advance_clock(get_u32(payload));
    } else if (command != STATE || size) {
        return -1;
    }
    return serialise_report(appliance_get_report(), reply);
}
