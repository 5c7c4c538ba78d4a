#include "appliance.h"

#define SLEEP_TIMEOUT_MS 60000u

static const char MENU[] = "A train  B use", PROMPT[] = "Say a command";
static const char *const FAULTS[] = {"Too loud", "Too quiet", "Too fast", "Too long"};

static struct report report;
static uint32_t codes[MAX_WORDS], idle_ms;

static void write_lcd(const char *first, const char *second)
{
    for (int i = 0; i < LCD_WIDTH; i++) {
        report.lcd[0][i] = *first ? *first++ : ' ';
        report.lcd[1][i] = *second ? *second++ : ' ';
    }
}

/* Sets the mode and the LCD after a valid input, and restarts the sleep timer. */
static void enter_mode(uint8_t mode, const char *first, const char *second)
{
    report.mode = mode;
    idle_ms = 0;
    write_lcd(first, second);
}

static void prompt_for_word(const char *title)
{
    recogniser_drop_takes();
    if (recogniser_get_word_count() < MAX_WORDS)
        enter_mode(FIRST_TAKE, title, PROMPT);
    else
        enter_mode(IDLE, "Memory full", MENU);
}

void appliance_start(void)
{
    report.match.word = NO_WORD;
    enter_mode(IDLE, "Voice remote", MENU);
}

void appliance_press_key(char key)
{
    recogniser_drop_takes();
    if (key == 'A') {
        prompt_for_word("Training");
    } else if (key == 'B') {
        enter_mode(LISTENING, "Listening", PROMPT);
    } else if (report.mode == ASLEEP) {
        enter_mode(IDLE, "Voice remote", MENU);
    } else {
        recogniser_erase_words();
        enter_mode(IDLE, "Words forgotten", MENU);
    }
}

void appliance_advance_clock(uint32_t milliseconds)
{
    if (milliseconds >= SLEEP_TIMEOUT_MS - idle_ms)
        enter_mode(ASLEEP, "", "");
    else
        idle_ms += milliseconds;
}

void appliance_receive_infrared(uint32_t code)
{
    if (report.mode == LEARNING) {
        codes[recogniser_get_word_count()] = code;
        recogniser_train_word();
        prompt_for_word("Trained");
    }
}

static const char *format_distance(uint32_t distance)
{
    static char text[LCD_WIDTH + 1] = "Distance ";
    char *cursor = text + 9;
    uint32_t hundredths = (distance >> 16) * 100 + ((distance & 0xFFFF) * 100 >> 16), divisor = 100;
    while (divisor * 10 <= hundredths)
        divisor *= 10;
    for (; divisor; divisor /= 10) {
        if (divisor == 10)
            *cursor++ = '.';
        *cursor++ = (char)('0' + hundredths / divisor % 10);
    }
    *cursor = 0;
    return text;
}

static void recognise_command(uint8_t fault)
{
    const char *detail = "No words trained";
    report.match = recogniser_match(fault);
    if (fault)
        detail = FAULTS[fault - TOO_LOUD];
    else if (report.match.word != NO_WORD)
        detail = format_distance(report.match.distance);
    if (report.match.verdict == ACCEPTED) {
        report.send_count++;
        report.code = codes[report.match.word];
        enter_mode(LISTENING, "Recognised", detail);
    } else {
        write_lcd("Invalid command", detail);
    }
}

void appliance_end_utterance(void)
{
    uint8_t fault = recogniser_end(&report.sample_count);
    report.match = (struct match){NO_VERDICT, NO_WORD, 0, 0};
    if (report.mode == LISTENING) {
        recognise_command(fault);
    } else if (report.mode == FIRST_TAKE || report.mode == SECOND_TAKE) {
        report.match.verdict = fault ? fault : ACCEPTED;
        if (fault) {
            write_lcd("Training failed", FAULTS[fault - TOO_LOUD]);
            return;
        }
        recogniser_store_take();
        if (report.mode == FIRST_TAKE)
            enter_mode(SECOND_TAKE, "Training", "Repeat command");
        else
            enter_mode(LEARNING, "Training", "Send its IR code");
    }
}

const struct report *appliance_get_report(void)
{
    return &report;
}
