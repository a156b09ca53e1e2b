// Stubs for functions whose units the plan left out. They let the library link, and a call that
// reaches one explains why the function is missing. The build writes absent_symbols.inc.
#include <stdexcept>

// Weak, since another module of the wheel may have the real one.
#define KW_ABSENT(number, symbol, message)                         \
  __attribute__((weak)) void kw_absent_##number() __asm__(symbol); \
  void kw_absent_##number() { throw std::runtime_error(message); }

// The stub of a function that only calls m.def does nothing, so the module lacks those bindings.
#define KW_ABSENT_BINDINGS(number, symbol)                         \
  __attribute__((weak)) void kw_absent_##number() __asm__(symbol); \
  void kw_absent_##number() {}

#include "absent_symbols.inc"
