/* The hardware abstraction layer, which a port to another board implements. */
#ifndef HAL_H
#define HAL_H
#include <stdint.h>

void hal_start(void);
/* Returns the next byte from the host, or -1. The receive buffer must hold at least 1,024 bytes. */
int hal_receive(void);
void hal_send(uint8_t byte);
/* Sleeps until a byte arrives, or for a few milliseconds. */
void hal_idle(void);
uint32_t hal_milliseconds(void);
uint32_t hal_cycles(void);
/* Returns the board's unique serial number, of up to 24 characters. */
const char *hal_serial(void);

#endif
