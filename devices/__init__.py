"""Hardware access: the serial link, the kinds of device and ultrasound captures. Imports neither `bench` nor `lab`."""
