/*
 * On arm64, Android's code reads its stack canary 40 bytes past the thread pointer. glibc puts the
 * thread-local variables of the first library there, and those change. So this one is preloaded.
 */
__attribute__((tls_model("initial-exec"))) __thread char reserved_for_bionic[64] = {1};

/* The loader gives a fixed place only to variables that some code reads. */
char *bionic_slots(void) { return reserved_for_bionic; }
