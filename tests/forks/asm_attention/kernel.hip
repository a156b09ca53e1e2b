// Compiled by the tests into a loose code object, with -DNAME=its_symbol.
extern "C" __attribute__((global)) void NAME(float* out) { *out = 1; }
