// Lets Ctrl-C end a launch in a program that handles it, as Python does.

#ifndef FP8GEMM_LIB_EMULATOR_MACHINE_INTERRUPT_H
#define FP8GEMM_LIB_EMULATOR_MACHINE_INTERRUPT_H

namespace fp8gemm::emulator {

/// Such a program's handler only sets a flag, to act on once the launch has
/// returned. So while a watch exists, SIGINT is noted on its way to the
/// handler. A SIGINT that is ignored, or that ends the process, is left alone.
class InterruptWatch {
public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch &) = delete;
  InterruptWatch &operator=(const InterruptWatch &) = delete;

  /// Throws if SIGINT has come since the watch began.
  void check() const;

private:
  unsigned signalsBefore;
};

} // namespace fp8gemm::emulator

#endif // FP8GEMM_LIB_EMULATOR_MACHINE_INTERRUPT_H
