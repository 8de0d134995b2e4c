// Counts SIGINTs, and passes each on to the program's own handler.

#include "Machine/Interrupt.h"

#include "Fault.h"

#include <atomic>
#include <csignal>
#include <mutex>

namespace fp8gemm::emulator {
namespace {

std::atomic<unsigned> signalCount = 0;

/// Guards the two below. The watches of all threads use one handler.
std::mutex mutex;
unsigned watchCount = 0;
struct sigaction programsAction;

void countAndForward(int signal, siginfo_t *info, void *context) {
  ++signalCount;
  if (programsAction.sa_flags & SA_SIGINFO)
    programsAction.sa_sigaction(signal, info, context);
  else
    programsAction.sa_handler(signal);
}

struct sigaction getAction() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  return action;
}

} // namespace

InterruptWatch::InterruptWatch() : signalsBefore(signalCount) {
  std::lock_guard<std::mutex> lock(mutex);
  if (watchCount++ != 0)
    return;
  struct sigaction action = getAction();
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      action.sa_sigaction == countAndForward)
    return;
  programsAction = action;
  action.sa_sigaction = countAndForward;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

InterruptWatch::~InterruptWatch() {
  std::lock_guard<std::mutex> lock(mutex);
  // The program may have set another handler meanwhile.
  if (--watchCount == 0 && getAction().sa_sigaction == countAndForward)
    sigaction(SIGINT, &programsAction, nullptr);
}

void InterruptWatch::check() const {
  if (signalCount != signalsBefore)
    fail("interrupted by SIGINT; the results are incomplete");
}

} // namespace fp8gemm::emulator
