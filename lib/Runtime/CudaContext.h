// One Hopper GPU's primary context, and the scope that makes it current.

#ifndef FP8GEMM_LIB_RUNTIME_CUDACONTEXT_H
#define FP8GEMM_LIB_RUNTIME_CUDACONTEXT_H

#include "CudaDriver.h"

namespace fp8gemm::runtime::cuda {

class PrimaryContext {
public:
  /// Throws unless GPU `ordinal` exists and is a Hopper.
  explicit PrimaryContext(int ordinal);
  ~PrimaryContext();
  PrimaryContext(const PrimaryContext &) = delete;
  PrimaryContext &operator=(const PrimaryContext &) = delete;

  const Driver &getDriver() const { return driver; }
  int getOrdinal() const { return ordinal; }
  const std::string &getName() const { return name; }
  unsigned getSmCount() const { return smCount; }
  unsigned getStreamSmCount(Stream stream) const;
  unsigned getBandwidth() const { return bandwidth; }
  /// Whether this thread's current context is another one of the same GPU.
  bool isSiblingCurrent() const;

  /// Makes the context current on this thread, and then restores the caller's.
  /// Destructors use it, so it never throws: if it fails, the next call does.
  class Scope {
  public:
    explicit Scope(const PrimaryContext &context) noexcept;
    ~Scope();
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    const Driver &driver;
    bool pushed = false;
  };

private:
  int getAttribute(int attribute) const;

  Driver driver;
  int ordinal;
  int device = 0;
  std::string name;
  unsigned smCount = 0;
  unsigned bandwidth = 0;
  Context handle = nullptr;
};

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_CUDACONTEXT_H
