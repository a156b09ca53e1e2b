// Defines a C function as a jump through a pointer, which is set when the library loads. So the
// library needs no link to the one that has the function.
#pragma once

#if defined(__x86_64__)
#define KW_JUMP(slot) "jmp *" slot "(%rip)"
#elif defined(__aarch64__)
#define KW_JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"
#else
#error "the bridge needs an x86-64 or aarch64 host"
#endif

// `kw_slot_NAME` starts at `when_missing`. The function is weak, in case the fork has its own.
#define KW_FORWARD(name, when_missing)                                                  \
  __attribute__((used)) void* kw_slot_##name = reinterpret_cast<void*>(when_missing);   \
  asm(".pushsection .text\n.balign 4\n.weak " #name "\n.hidden " #name "\n.type " #name \
      ", %function\n" #name ": " KW_JUMP("kw_slot_" #name) "\n.popsection");
