/* Runs the compiled MLP, and compares it with the linalg original on the CPU.
 * It uses GPU 0, or the emulator if there is no Hopper GPU or FP8GEMM_DEVICE
 * says so. */

#include "fp8gemm-c/Host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWidth = 256, kBlock = 128, kBlocks = kWidth / kBlock };

/* How MLIR's C interface passes a memref. */
typedef struct {
  void *allocated, *aligned;
  int64_t offset, sizes[2], strides[2];
} Matrix;
typedef struct {
  void *allocated, *aligned;
  int64_t offset, size, stride;
} Vector;

typedef void Mlp(Matrix *x, Matrix *w1, Matrix *s1, Vector *b1, Matrix *w2,
                 Matrix *s2, Vector *b2, Matrix *out);
Mlp _mlir_ciface_mlp, _mlir_ciface_mlp_reference;

typedef struct {
  Matrix weights, scales;
  Vector bias;
} Layer;

static Fp8gemmDevice *device;

static void check(Fp8gemmError *error) {
  if (!error)
    return;
  fprintf(stderr, "error: %s\n", fp8gemmErrorGetMessage(error));
  exit(1);
}

static void openDevice(void) {
  const char *name = getenv("FP8GEMM_DEVICE");
  if (!name || strcmp(name, "emulator") != 0)
    fp8gemmErrorDestroy(fp8gemmDeviceOpenCuda(0, &device));
  if (!device)
    check(fp8gemmDeviceOpenEmulator(0, 0, &device));
}

/* In managed memory, since the CPU's version reads the same arguments. */
static Matrix makeMatrix(int64_t rows, int64_t columns, size_t elementSize) {
  void *memory;
  check(fp8gemmDeviceAllocateManaged(device, rows * columns * elementSize,
                                     &memory));
  return (Matrix){memory, memory, 0, {rows, columns}, {columns, 1}};
}

/* The data are small integers and powers of two. The first layer is then exact,
 * so both versions round the hidden values to FP8 alike. */
static Layer makeLayer(void) {
  static const uint8_t kE4m3[] = {0x00, 0x38, 0x40, 0x44, 0xb8, 0xc0, 0xc4};
  Matrix weights = makeMatrix(kWidth, kWidth, 1);
  Matrix scales = makeMatrix(kBlocks, kBlocks, sizeof(float));
  float *bias = makeMatrix(1, kWidth, sizeof(float)).aligned;
  for (int i = 0; i < kWidth * kWidth; ++i)
    ((uint8_t *)weights.aligned)[i] = kE4m3[rand() % sizeof kE4m3];
  for (int i = 0; i < kBlocks * kBlocks; ++i)
    ((float *)scales.aligned)[i] = ldexpf(1, -3 - rand() % 3);
  for (int i = 0; i < kWidth; ++i)
    bias[i] = (float)(rand() % 9 - 4);
  return (Layer){weights, scales, {bias, bias, 0, kWidth, 1}};
}

static void freeLayer(Layer layer) {
  fp8gemmDeviceFree(device, layer.weights.allocated);
  fp8gemmDeviceFree(device, layer.scales.allocated);
  fp8gemmDeviceFree(device, layer.bias.allocated);
}

static Matrix makeTokens(int64_t count) {
  Matrix tokens = makeMatrix(count, kWidth, sizeof(float));
  for (int64_t i = 0; i < count * kWidth; ++i)
    ((float *)tokens.aligned)[i] = (float)(i % kBlock ? rand() % 15 - 7 : 7);
  return tokens;
}

static float *run(Mlp *mlp, Matrix x, Layer first, Layer second) {
  Matrix out = makeMatrix(x.sizes[0], kWidth, sizeof(float));
  mlp(&x, &first.weights, &first.scales, &first.bias, &second.weights,
      &second.scales, &second.bias, &out);
  return out.aligned;
}

int main(void) {
  openDevice();
  Fp8gemmQueue *queue;
  check(fp8gemmQueueCreate(device, NULL, &queue));
  Layer first = makeLayer(), second = makeLayer();

  static const int kTokenCounts[] = {1, 37, 200};
  for (size_t i = 0; i < sizeof kTokenCounts / sizeof *kTokenCounts; ++i) {
    int count = kTokenCounts[i];
    Matrix x = makeTokens(count);
    float *expected = run(_mlir_ciface_mlp_reference, x, first, second);

    fp8gemmQueueBegin(queue);
    float *actual = run(_mlir_ciface_mlp, x, first, second);
    check(fp8gemmQueueEnd(queue));
    check(fp8gemmDeviceSynchronize(device, NULL));

    double error = 0, norm = 0;
    for (int j = 0; j < count * kWidth; ++j) {
      error = hypot(error, actual[j] - expected[j]);
      norm = hypot(norm, expected[j]);
    }
    int matches = error / norm <= 2e-4;
    printf("%d tokens on %s: relative error %.1e, %s\n", count,
           fp8gemmDeviceGetName(device), error / norm,
           matches ? "matches" : "WRONG");
    if (!matches)
      return 1;
    fp8gemmDeviceFree(device, x.allocated);
    fp8gemmDeviceFree(device, expected);
    fp8gemmDeviceFree(device, actual);
  }
  freeLayer(first);
  freeLayer(second);
  fp8gemmQueueDestroy(queue);
  fp8gemmDeviceDestroy(device);
  return 0;
}
