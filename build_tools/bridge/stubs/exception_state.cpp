// A link-time stub of libstdc++.so.6 that has only the per-thread exception state.
//
// The library carries its own libstdc++ so that it loads on old systems. But it throws and torch
// catches: with two copies of this state, the count of exceptions in flight would go up in one and
// down in the other, and std::uncaught_exceptions() would be wrong for the whole process from the
// first failed check on. Linking these two symbols first makes both runtimes share the system's.
extern "C" {
void __cxa_get_globals() {}
void __cxa_get_globals_fast() {}
}
