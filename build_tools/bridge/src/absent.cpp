// Stands in for functions whose units the plan left out, so that the library links and a call
// that reaches one says why it is missing. The build writes the list.
#include <stdexcept>

// Weak, since another module of the wheel may have the real one.
#define KW_ABSENT(number, symbol, message)                         \
  __attribute__((weak)) void kw_absent_##number() __asm__(symbol); \
  void kw_absent_##number() { throw std::runtime_error(message); }

// A function that only adds m.def lines does nothing instead: the module then lacks them.
#define KW_ABSENT_BINDINGS(number, symbol)                         \
  __attribute__((weak)) void kw_absent_##number() __asm__(symbol); \
  void kw_absent_##number() {}

#include "absent_symbols.inc"
