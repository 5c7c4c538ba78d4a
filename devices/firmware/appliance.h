/* The appliance; mirrors voice_remote/appliance.py. A board's key, LCD and infrared drivers use this interface. */
#ifndef APPLIANCE_H
#define APPLIANCE_H
#include "recogniser.h"

enum { LCD_WIDTH = 16 };
enum { ASLEEP, IDLE, FIRST_TAKE, SECOND_TAKE, LEARNING, LISTENING };

struct report {
    uint8_t mode;
    struct match match;
    uint32_t sample_count, send_count, code;
    char lcd[2][LCD_WIDTH];
};

void appliance_start(void);
void appliance_press_key(char key);
void appliance_advance_clock(uint32_t milliseconds);
void appliance_receive_infrared(uint32_t code);
/* Processes the utterance that was fed to the recogniser: as an enrolment take or a command, depending on the mode. */
void appliance_end_utterance(void);
const struct report *appliance_get_report(void);

#endif
