/* The board's side of the link. docs/protocol.md specifies it. */
#ifndef LINK_H
#define LINK_H
#include <stdint.h>

enum { LINK_VERSION = 1, LINK_WINDOW = 4, LINK_MAX_PAYLOAD = 240, LINK_HELLO = 0x01 };

void link_receive_byte(uint8_t byte);

#endif
