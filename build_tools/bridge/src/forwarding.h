// Defines a C function as a jump through a pointer, which is set when the library loads. So the
// library does not have to link against the library that defines the function.
#pragma once

#if defined(__x86_64__)
#define KW_JUMP(slot) "jmp *" slot "(%rip)"
#elif defined(__aarch64__)
#define KW_JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"
#else
#error "the bridge needs an x86-64 or aarch64 host"
#endif

// `kw_slot_NAME` first points to `when_missing`. The symbol is weak, in case the fork defines it.
#define KW_FORWARD(name, when_missing)                                                  \
  __attribute__((used)) void* kw_slot_##name = reinterpret_cast<void*>(when_missing);   \
  asm(".pushsection .text\n.balign 4\n.weak " #name "\n.hidden " #name "\n.type " #name \
      ", %function\n" #name ": " KW_JUMP("kw_slot_" #name) "\n.popsection");
