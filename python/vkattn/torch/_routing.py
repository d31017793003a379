"""Whether the switch routes a call, and how code that runs again later comes to the same answer."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils.checkpoint

_CACHE_TAG = "+vkattn"

# The switches that are on, in all threads.
patches: frozenset[object] = frozenset()


class _Thread(threading.local):
    is_unpatched = False
    # While a checkpoint computes forward again: whether the switch was on the first time, and the
    # switches that were on already as it began again.
    replay: tuple[bool, frozenset[object]] | None = None

    @property
    def is_on(self) -> bool:
        if self.replay is None:
            return len(patches) > 0
        was_on, outside = self.replay
        return was_on or not patches <= outside

    @property
    def routes(self) -> bool:
        return self.is_on and not self.is_unpatched


thread = _Thread()


@contextlib.contextmanager
def _setting(name: str, value: Any) -> Iterator[None]:
    before = getattr(thread, name)
    setattr(thread, name, value)
    try:
        yield
    finally:
        setattr(thread, name, before)


def unpatched() -> contextlib.AbstractContextManager[None]:
    """Leaves this thread's calls to PyTorch inside the block, unannounced and uncounted."""
    return _setting("is_unpatched", True)


def tag_compilers_caches() -> None:
    """Graphs look the same with the switch on and off, and must not share a place on disk."""
    config: Any = getattr(torch.compiler, "config", None)
    if hasattr(config, "cache_key_tag"):
        own = config.cache_key_tag.removesuffix(_CACHE_TAG)
        config.cache_key_tag = own + _CACHE_TAG if thread.routes else own


def guard_compiled_code() -> None:
    """If torch.compile is tracing this call, has it compile again when the switch is flipped."""
    dynamo: Any = torch._dynamo
    tracer = getattr(dynamo.symbolic_convert.tls, "current_tx", None)
    if tracer is not None and torch._guards.TracingContext.try_get():
        attribute = dynamo.source.AttrSource
        routes = attribute(attribute(tracer.import_source(__name__), "thread"), "routes")
        dynamo.guards.install_guard(routes.make_guard(dynamo.guards.GuardBuilder.ID_MATCH))
        tag_compilers_caches()  # The setting belongs to a thread.


def _routed_as_now(function: Callable[..., Any]) -> Callable[..., Any]:
    was_on, was_unpatched = thread.is_on, thread.is_unpatched

    def again(*arguments: Any, **keywords: Any) -> Any:
        with _setting("replay", (was_on, patches)), _setting("is_unpatched", was_unpatched):
            return function(*arguments, **keywords)

    return again


def follow_into_checkpoints() -> None:
    """Has a checkpoint restore the switch, as it does autocast and the generators.

    Backward is often called after the switch's block has ended. Computing forward again with other
    code would save other tensors, and drop other weights.
    """
    checkpoints: Any = torch.utils.checkpoint
    make_frame = checkpoints._CheckpointFrame.__init__
    run_reentrant = checkpoints.CheckpointFunction.forward

    @functools.wraps(make_frame)
    def make_following_frame(frame: Any, *arguments: Any, **keywords: Any) -> None:
        make_frame(frame, *arguments, **keywords)
        frame.recompute_fn = _routed_as_now(frame.recompute_fn)

    @functools.wraps(run_reentrant)
    def run_following(ctx: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        outputs = run_reentrant(ctx, function, *arguments)
        ctx.run_function = _routed_as_now(function)
        return outputs

    checkpoints._CheckpointFrame.__init__ = make_following_frame
    checkpoints.CheckpointFunction.forward = staticmethod(run_following)
