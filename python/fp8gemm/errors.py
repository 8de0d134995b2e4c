"""What the package raises and warns of."""


class Error(Exception):
    """The base of every error below."""


class ArgumentError(Error, ValueError):
    """An argument breaks a rule. The message names both, and says what to do."""


class CompileError(Error):
    """The compiler refused the problem, its schedule or the tuning file."""


class ArtifactError(Error):
    """A compiled artifact is damaged, or from a later release."""


class NoDeviceError(Error):
    """There is no driver, no GPU, the GPU is not Hopper, or a fork has lost it."""


class DeviceError(Error):
    """The driver failed, or the emulator found a fault in a kernel."""


class LibraryError(Error):
    """The native library is missing, or does not load."""


class TuningError(Error):
    """The tuner cannot add to its file, or no schedule ran correctly."""


class CacheWarning(UserWarning):
    """The disk cache cannot be written."""


class RepackWarning(UserWarning):
    """A large operand is copied on every call, because TMA cannot read it in place."""


class ScalingWarning(UserWarning):
    """Some scales may be misapplied: their shape has two readings, or their weight lost them."""
