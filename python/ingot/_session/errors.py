"""ONNX Runtime's exception classes. Each is also an `ingot.Error`."""

from ingot import _core


class Fail(_core.Error): ...


class InvalidArgument(_core.Error): ...


class InvalidGraph(_core.Error): ...


class InvalidProtobuf(_core.Error): ...


class NoSuchFile(_core.Error): ...


class NotImplemented(_core.Error): ...


class RuntimeException(_core.Error): ...


# A session has no cause to raise these. They are here for the programs that catch them.
class DeviceReset(_core.Error): ...


class EngineError(_core.Error): ...


class EPFail(_core.Error): ...


class ModelLoadCanceled(_core.Error): ...


class ModelLoaded(_core.Error): ...


class ModelRequiresCompilation(_core.Error): ...


class NoModel(_core.Error): ...


class NotFound(_core.Error): ...


class ModelRefused(Fail, InvalidGraph, NotImplemented):
    """A model does not compile. Which of these ONNX Runtime would raise depends on the operator."""


class RunFailed(Fail, InvalidArgument, RuntimeException):
    """A node has failed. Which of these ONNX Runtime would raise depends on the operator."""


class Terminated(Fail, _core.Cancelled):
    """`terminate` was set in the options of a run."""


def error_of_run(error: _core.Error) -> _core.Error:
    """The session's exception for one of a machine."""
    if isinstance(error, _core.Cancelled):
        return error
    is_about_feed = str(error).startswith(('input "', "the model has no input", "the name of an input"))
    return (InvalidArgument if is_about_feed else RunFailed)(*error.args)
