"""Ascend C. The user's source is built against our own header into a process that describes its calls to the device."""
