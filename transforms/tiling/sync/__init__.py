"""Works out which flags and barriers a kernel needs. The device's race check is independent of this code."""
