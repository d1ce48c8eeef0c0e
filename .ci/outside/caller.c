/* Calls one function of old_driver.c that has a trampoline, and one that has none. */

int cuDriverGetVersion(int *version);
int cuNovelty(void);

int version_plus_novelty(void) {
    int version = 0;
    cuDriverGetVersion(&version);
    return version + cuNovelty();
}
