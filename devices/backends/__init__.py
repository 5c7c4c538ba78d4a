"""What all kinds of board share: flashing, the emulator, and the virtual serial wire with its transports."""
