# The reference firmware for an STM32F405. To port it, replace the directory that BOARD names.
CC = arm-none-eabi-gcc
BOARD = stm32f405
BAUD = 921600
CFLAGS = -std=c99 -O2 -g -Wall -Wextra -Wshadow -Wconversion -Werror -ffreestanding -I. -DBAUD=$(BAUD) \
	-mcpu=cortex-m4 -mthumb -mfloat-abi=soft

remote.elf: $(wildcard *.c *.h $(BOARD)/*)
	$(CC) $(CFLAGS) -nostdlib -T $(BOARD)/memory.ld $(filter %.c,$^) -lgcc -o $@
