/* A driver for CUDA 10.2, with one function for which the loader has no trampoline. */

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 10020; return 0; }
int cuNovelty(void) { return 7; }
