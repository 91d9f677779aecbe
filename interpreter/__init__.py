"""The two interpreters that must agree: the reference and the device."""
