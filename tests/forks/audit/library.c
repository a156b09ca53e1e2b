// DEFINED, USED and WEAK are lists such as X(a) X(b).

#define X(name) char name[8] = {1};
DEFINED
#undef X

// The alias keeps the compiler from taking a name such as `sin` for its built-in function.
#define X(name)                         \
  extern char used_##name asm(#name);   \
  __attribute__((used)) static void* address_of_##name = &used_##name;
USED
#undef X

#define X(name)                           \
  __attribute__((weak)) extern char name; \
  __attribute__((used)) static void* address_of_##name = &name;
WEAK
#undef X

#ifdef THREAD_LOCAL_BYTES
static __thread char scratch[THREAD_LOCAL_BYTES];
char* thread_scratch(void) { return scratch; }
#endif

#ifdef PROGRAM
int main(void) { return 0; }
#endif
