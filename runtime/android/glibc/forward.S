/* Defines each function that names.s lists under bionic's version, as a jump to glibc's. */
.macro forward name
  .globl bionic_\name
  .type bionic_\name, %function
  .symver bionic_\name, \name@LIBC
bionic_\name:
#ifdef __aarch64__
  b \name
#else
  jmp \name@PLT
#endif
.endm

.text
.include "names.s"
