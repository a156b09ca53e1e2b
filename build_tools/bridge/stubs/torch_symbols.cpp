// A link-time stub of one of torch's libraries. It has the real soname but only the C shim, so a
// use of a C++ symbol of torch fails to link. It is not shipped: at run time, torch has already
// loaded the real library.
#include <cstdio>

#define KW_SYMBOL(name)                                                                        \
  extern "C" __attribute__((weak)) int name() {                                                \
    std::fputs("the library calls " #name " as it loads, which a build cannot run\n", stderr); \
    return 1;                                                                                  \
  }

#include KW_SYMBOL_LIST
