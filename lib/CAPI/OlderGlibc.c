/* LLVM and libstdc++ call arc4random, which glibc has only from 2.36 on. With
 * a private one, binaries also run on Ubuntu 22.04 and RHEL 9. */

#include <stdint.h>
#include <sys/random.h>

__attribute__((visibility("hidden"))) uint32_t arc4random(void) {
  uint32_t value = 0;
  if (getentropy(&value, sizeof(value)) != 0)
    __builtin_trap();
  return value;
}
