// Stands in for the C library's header, since an assertion in a kernel is a fault and may take a message.
#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert ascendc_assert
#endif
