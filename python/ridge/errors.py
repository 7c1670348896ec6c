"""The exceptions that Ridge raises."""


class Error(Exception):
    """Bad input or a failed check."""

    place: tuple[str, int, int] | None = None
    """The file, line and column that the message names. An unknown line or column is 0."""


# Triton's name for it.
TritonError = Error


class CompilationError(Error):
    """The kernel's source is wrong, or uses something that Ridge does not support."""

    @property
    def error_message(self) -> str:
        """The message without its place and the quoted source."""
        return str(self).partition("\n")[0].split("error: ", 1)[-1]


class CompileTimeAssertionFailure(CompilationError):
    """A `static_assert` has failed."""


class UnsupportedLanguageConstruct(CompilationError):
    """The kernel uses a part of Python that the language lacks."""


class OutOfResources(Error):
    """The kernel is valid, but this configuration needs more than the device has."""

    def __init__(self, message: str, name: str = "", required: int = 0, limit: int = 0) -> None:
        super().__init__(message)
        self.name = name
        self.required = required
        self.limit = limit


class KernelFault(Error):
    """The kernel did something illegal while it ran."""


class InternalError(Error):
    """A bug in Ridge, not in the kernel."""


class Unsupported(Error, NotImplementedError):
    """The program uses a part of Triton that Ridge does not have."""


class AutotunerError(Error, ValueError):
    """An autotuner is left with nothing to choose from."""


class PTXASError(Error):
    """For programs that catch it. Ridge's PTX is rejected only through an `InternalError`."""


class InterpreterError(Error):
    """For programs that catch it. Ridge's interpreter raises `KernelFault`."""


class KernelWarning(RuntimeWarning):
    """The kernel did something that is legal, but hardly meant."""
