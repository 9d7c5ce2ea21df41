/* Defines a function under bionic's version as a jump to one of glibc's, unless it has one. */
.macro forward name, target
.ifndef bionic_\name
  .globl bionic_\name
  .type bionic_\name, %function
  .symver bionic_\name, \name@LIBC
bionic_\name:
#ifdef __aarch64__
  b \target
#else
  jmp \target@PLT
#endif
.endif
.endm

.text

/* glibc has these under other names. */
forward __errno, __errno_location
forward __gnu_strerror_r, strerror_r
forward strerror_r, __xpg_strerror_r
forward __strlen_chk, strnlen
forward android_set_abort_message, perror

/* These prepare a wait on sockets, and no test may open one. */
forward __FD_SET_chk, abort
forward __FD_ISSET_chk, abort

/* link.sh lists the rest, which have the same name in both. */
.include "names.s"
