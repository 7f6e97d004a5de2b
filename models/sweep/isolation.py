"""Calls a function in a child process, so that a crash or a hang ends only that call."""

import multiprocessing
import signal
from collections.abc import Callable
from typing import TypeVar

from models.common import ZooError

Answer = TypeVar("Answer")


def call_in_child(function: Callable[[], Answer], timeout_seconds: float) -> Answer:
    """Every kind of failure becomes a ZooError. The child is a fork, and so imports nothing again."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def serve() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends it.
        try:
            sender.send(function())
        except ZooError as error:
            sender.send(error)
        except Exception as error:
            sender.send(ZooError(f"{type(error).__name__}: {error}"))

    child = context.Process(target=serve)
    with sender:
        child.start()
    try:
        if not receiver.poll(timeout_seconds):
            raise ZooError(f"no answer within {timeout_seconds:g} s")
        answer: Answer | ZooError = receiver.recv()
    except EOFError:
        child.join()
        status = child.exitcode or 0
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        raise ZooError(f"the process ended with {cause}") from None
    finally:
        child.kill()
        child.join()
        receiver.close()
    if isinstance(answer, ZooError):
        raise answer
    return answer
