/* Runs dense.mlir from C, with no compiler at run time. docs/tools.md has the
 * commands that build it. */

#include "dense.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 3, N = 256, K = 1024, BLOCK = 128 };

static void check(Fp8gemmError *error) {
  if (error) {
    fprintf(stderr, "%s\n", fp8gemmErrorGetMessage(error));
    exit(1);
  }
}

static Fp8gemmDevice *openDevice(void) {
  Fp8gemmDevice *device = NULL;
  Fp8gemmError *noGpu = fp8gemmDeviceOpenCuda(0, &device);
  if (noGpu) {
    fp8gemmErrorDestroy(noGpu);
    check(fp8gemmDeviceOpenEmulator(0, 0, &device));
  }
  return device;
}

static void *upload(Fp8gemmDevice *device, const void *host, size_t size) {
  void *memory = NULL;
  check(fp8gemmDeviceAllocate(device, size, &memory));
  check(fp8gemmDeviceCopy(device, memory, host, size, NULL));
  return memory;
}

static float widen(uint16_t bf16) {
  uint32_t bits = (uint32_t)bf16 << 16;
  float value;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

int main(void) {
  static uint8_t a[M][K], b[N][K];
  static float aScales[M][K / BLOCK], bScales[N / BLOCK][K / BLOCK];
  static uint16_t d[M][N];
  /* Every element is 1, so D[m][n] is K * (m + 1) * (n / 128 + 1). */
  memset(a, 0x38, sizeof(a));
  memset(b, 0x38, sizeof(b));
  for (int block = 0; block < K / BLOCK; ++block) {
    for (int m = 0; m < M; ++m)
      aScales[m][block] = (float)(m + 1);
    for (int n = 0; n < N / BLOCK; ++n)
      bScales[n][block] = (float)(n + 1);
  }

  Fp8gemmDevice *device = openDevice();
  Fp8gemmProgram *program = NULL;
  check(dense_load(device, &program));
  void *memory[] = {
      upload(device, a, sizeof(a)), upload(device, aScales, sizeof(aScales)),
      upload(device, b, sizeof(b)), upload(device, bScales, sizeof(bScales)),
      upload(device, d, sizeof(d))};
  dense_arguments arguments = {
      .a = {memory[0], {M, K}, {K, 1}},
      .a_scales = {memory[1], {M, K / BLOCK}, {K / BLOCK, 1}},
      .b = {memory[2], {N, K}, {K, 1}},
      .b_scales = {memory[3], {N / BLOCK, K / BLOCK}, {K / BLOCK, 1}},
      .d = {memory[4], {M, N}, {N, 1}}};
  check(dense_launch(program, &arguments, NULL));
  check(fp8gemmDeviceCopy(device, d, arguments.d.data, sizeof(d), NULL));

  printf("on %s:\n", fp8gemmDeviceGetName(device));
  for (int m = 0; m < M; ++m)
    printf("%g ... %g\n", widen(d[m][0]), widen(d[m][N - 1]));

  for (size_t index = 0; index < sizeof(memory) / sizeof(*memory); ++index)
    fp8gemmDeviceFree(device, memory[index]);
  fp8gemmProgramDestroy(program);
  fp8gemmDeviceDestroy(device);
  return 0;
}
