#include "link.h"
#include "commands.h"
#include "hal.h"

enum { HEADER_BYTES = 3, CRC_BYTES = 4, MAX_FRAME_BYTES = HEADER_BYTES + LINK_MAX_PAYLOAD + CRC_BYTES };
enum { DONE = 0x80, NO_SESSION = 0x81, REFUSED = 0x82 };

/* Frames are under 254 bytes, so COBS only ever replaces each zero by the distance to the next. */
static uint8_t incoming[1 + MAX_FRAME_BYTES];
static unsigned received_count;
/* The reply to the last executed command: status, tag, sequence, payload. */
static uint8_t reply[MAX_FRAME_BYTES] = {NO_SESSION};
static unsigned reply_size = HEADER_BYTES;

static uint32_t compute_crc32(const uint8_t *bytes, unsigned size)
{
    uint32_t crc = 0xFFFFFFFFu;
    while (size--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

static void send_reply(uint8_t tag)
{
    unsigned size = reply_size + CRC_BYTES;
    reply[1] = tag;
    put_u32(reply + reply_size, compute_crc32(reply, reply_size));
    hal_send(0);
    for (unsigned start = 0; start <= size;) {
        unsigned end = start;
        while (end < size && reply[end])
            end++;
        hal_send((uint8_t)(end - start + 1));
        while (start < end)
            hal_send(reply[start++]);
        start++;
    }
    hal_send(0);
}

/* Decodes COBS in place, leaving the frame at incoming + 1. Returns whether the encoding is valid. */
static int decode_cobs(unsigned size)
{
    unsigned index = 0;
    while (index < size) {
        unsigned next = index + incoming[index];
        incoming[index] = 0;
        index = next;
    }
    return index == size;
}

static void handle_frame(const uint8_t *frame, unsigned size)
{
    uint8_t command = frame[0], sequence = frame[2];
    if (command >= 0x80 || compute_crc32(frame, size) != get_u32(frame + size))
        return;
    if (command == LINK_HELLO || (reply[0] != NO_SESSION && sequence == (uint8_t)(reply[2] + 1))) {
        int length = commands_handle(command, frame + HEADER_BYTES, size - HEADER_BYTES, reply + HEADER_BYTES);
        reply[0] = length < 0 ? REFUSED : DONE;
        reply[2] = sequence;
        reply_size = HEADER_BYTES + (length < 0 ? 0 : (unsigned)length);
    }
    send_reply(frame[1]);
}

void link_receive_byte(uint8_t byte)
{
    if (byte) {
        if (received_count < sizeof incoming)
            incoming[received_count] = byte;
        if (received_count <= sizeof incoming)
            received_count++;
        return;
    }
    if (received_count > HEADER_BYTES + CRC_BYTES && received_count <= sizeof incoming && decode_cobs(received_count))
        handle_frame(incoming + 1, received_count - 1 - CRC_BYTES);
    received_count = 0;
}
