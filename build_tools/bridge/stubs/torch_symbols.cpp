// A link-time stand-in for one of torch's libraries. It has the real one's soname and only its C
// shim, so a C++ torch symbol cannot link. It never ships: at run time torch has loaded the real
// library already.
#include <cstdio>

#define KW_SYMBOL(name)                                                              \
  extern "C" __attribute__((weak)) int name() {                                      \
    std::fputs("the library calls " #name " as it loads, which a build cannot run\n", stderr); \
    return 1;                                                                        \
  }

#include KW_SYMBOL_LIST
