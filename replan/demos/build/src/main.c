// sum32 prints the Adler-32 checksum of its standard input.
// With any argument, it prints its version.
#include <stdio.h>

#include "checksum.h"
#include "version.h"

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return puts(VERSION) == EOF;
    uint32_t sum = 1;
    for (int byte; (byte = getchar()) != EOF;) sum = checksum_add(sum, (uint8_t)byte);
    return printf("%08x\n", sum) < 0;
}
