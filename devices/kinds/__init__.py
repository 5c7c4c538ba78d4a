"""One directory for each kind of device, and the registry that finds them. docs/your-device.md adds one."""
