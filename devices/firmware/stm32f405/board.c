/* The hardware layer for an STM32F405: 168 MHz from the internal oscillator, and USART1 on PA9 and PA10. */
#include <stddef.h>
#include "hal.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB2ENR REGISTER(0x40023844)
#define FLASH_ACR REGISTER(0x40023C00)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_AFRH REGISTER(0x40020024)
#define USART_SR REGISTER(0x40011000)
#define USART_DR REGISTER(0x40011004)
#define USART_BRR REGISTER(0x40011008)
#define USART_CR1 REGISTER(0x4001100C)
#define SYSTICK_CSR REGISTER(0xE000E010)
#define SYSTICK_RVR REGISTER(0xE000E014)
#define SYSTICK_CVR REGISTER(0xE000E018)
#define NVIC_ISER1 REGISTER(0xE000E104)
#define SCB_ICSR REGISTER(0xE000ED04)
#define SCB_AIRCR REGISTER(0xE000ED0C)
#define UNIQUE_ID 0x1FFF7A10u

#define CLOCK_HZ 168000000u
#define TICK_MILLISECONDS 10u
#define TICK_CYCLES (CLOCK_HZ / 1000 * TICK_MILLISECONDS)
#define USART_IRQ 37

extern uint32_t stack_top, data_source, data_start, data_end, bss_start, bss_end;
int main(void);

static volatile uint8_t ring[2048];
static volatile uint32_t write_count, read_count, tick_count;
static char serial[25] = "emulated";

static void start_clock(void)
{
    FLASH_ACR = 5 | 7u << 8;                                  /* five wait states, prefetch and caches */
    RCC_PLLCFGR = 1u << 29 | 7u << 24 | 168u << 6 | 8;        /* 16 MHz / 8 * 168 / 2; bit 29 is reserved as 1 */
    RCC_CR |= 1u << 24;
    while (!(RCC_CR & 1u << 25)) {}
    RCC_CFGR = 4u << 13 | 5u << 10 | 2;                       /* APB2 at a half, APB1 at a quarter, from the PLL */
    while ((RCC_CFGR >> 2 & 3) != 2) {}
}

void hal_start(void)
{
    /* QEMU has no clock controller, which then reads as 0, and no unique id. It starts at 168 MHz. */
    if (RCC_CR) {
        start_clock();
        for (unsigned digit = 0; digit < 24; digit++)
            serial[digit] = "0123456789abcdef"[REGISTER(UNIQUE_ID + digit / 8 * 4) >> (28 - digit % 8 * 4) & 15];
    }
    RCC_AHB1ENR |= 1;
    RCC_APB2ENR |= 1u << 4;
    (void)RCC_APB2ENR; /* a peripheral needs a short delay after its clock starts */
    GPIOA_AFRH |= 7u << 4 | 7u << 8;
    GPIOA_MODER |= 2u << 18 | 2u << 20;
    USART_BRR = (CLOCK_HZ / 2 + BAUD / 2) / BAUD;
    USART_CR1 = 1u << 13 | 1u << 5 | 1u << 3 | 1u << 2; /* on, with the receive interrupt, both directions */
    NVIC_ISER1 = 1u << (USART_IRQ - 32);
    SYSTICK_RVR = TICK_CYCLES - 1;
    SYSTICK_CVR = 0;
    SYSTICK_CSR = 7;
}

static void handle_usart_interrupt(void)
{
    while (USART_SR & (1u << 5 | 1u << 3)) { /* a byte, or an overrun, which reading clears too */
        uint8_t byte = (uint8_t)USART_DR;
        if (write_count - read_count < sizeof ring) {
            ring[write_count % sizeof ring] = byte;
            write_count++;
        }
    }
}

static void handle_systick(void)
{
    tick_count++;
}

static void handle_fault(void)
{
    SCB_AIRCR = 0x05FA0004; /* system reset, which the host detects */
    for (;;) {}
}

int hal_receive(void)
{
    int byte;
    if (read_count == write_count)
        return -1;
    byte = ring[read_count % sizeof ring];
    read_count++;
    return byte;
}

void hal_send(uint8_t byte)
{
    while (!(USART_SR & 1u << 7)) {}
    USART_DR = byte;
}

void hal_idle(void)
{
    /* With interrupts masked, an interrupt that arrives after the test still ends WFI. */
    __asm__ volatile("cpsid i" ::: "memory");
    if (read_count == write_count)
        __asm__ volatile("wfi");
    __asm__ volatile("cpsie i" ::: "memory");
}

uint32_t hal_milliseconds(void)
{
    return tick_count * TICK_MILLISECONDS;
}

uint32_t hal_cycles(void)
{
    uint32_t start_ticks, remaining;
    do {
        start_ticks = tick_count;
        remaining = SYSTICK_CVR;
    } while (SCB_ICSR & 1u << 26 || start_ticks != tick_count);
    return start_ticks * TICK_CYCLES + (TICK_CYCLES - remaining) % TICK_CYCLES;
}

const char *hal_serial(void)
{
    return serial;
}

/* The compiler calls these two for structs. Volatile keeps it from turning them into calls to themselves. */
void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    return to;
}

void *memset(void *to, int value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)to)[i] = (uint8_t)value;
    return to;
}

void handle_reset(void)
{
    memcpy(&data_start, &data_source, (uintptr_t)&data_end - (uintptr_t)&data_start);
    memset(&bss_start, 0, (uintptr_t)&bss_end - (uintptr_t)&bss_start);
    main();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15 + USART_IRQ + 1])(void);
} vectors = {&stack_top,
             {handle_reset, handle_fault, handle_fault, [14] = handle_systick,
              [15 + USART_IRQ] = handle_usart_interrupt}};
