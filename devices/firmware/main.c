#include "commands.h"
#include "hal.h"
#include "link.h"

int main(void)
{
    hal_start();
    commands_start();
    for (;;) {
        uint32_t start_cycles = hal_cycles();
        int byte = hal_receive();
        if (byte >= 0) {
            do
                link_receive_byte((uint8_t)byte);
            while ((byte = hal_receive()) >= 0);
            commands_add_busy_cycles(hal_cycles() - start_cycles);
        }
        commands_tick();
        hal_idle();
    }
}
