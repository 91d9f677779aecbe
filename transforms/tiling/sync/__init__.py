"""Works out which flags and barriers a kernel needs. The fault checks share none of this."""
