"""Whether the switch routes a call, and how code that runs again later comes to the same answer."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.utils.checkpoint

_CACHE_TAG = "+vkattn-"


class Patch(NamedTuple):
    number: int  # Later switches have higher ones.
    compute_dtype: str


# The switches that are on, in all threads.
patches: frozenset[Patch] = frozenset()


class _Thread(threading.local):
    is_unpatched = False
    # While a checkpoint computes forward again: the switches that were on the first time, and those
    # that were on already as it began again.
    replay: tuple[frozenset[Patch], frozenset[Patch]] | None = None

    @property
    def in_force(self) -> frozenset[Patch]:
        if self.replay is None:
            return patches
        first_time, outside = self.replay
        return first_time | (patches - outside)

    @property
    def is_on(self) -> bool:
        return len(self.in_force) > 0

    @property
    def compute_dtype(self) -> str:
        return max(self.in_force, default=Patch(0, "float32")).compute_dtype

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
        own = config.cache_key_tag.partition(_CACHE_TAG)[0]
        config.cache_key_tag = own + _CACHE_TAG + thread.compute_dtype if thread.routes else own


def guard_compiled_code() -> None:
    """If torch.compile is tracing this call, has it compile again when the switch is flipped."""
    dynamo: Any = torch._dynamo
    tracer = getattr(dynamo.symbolic_convert.tls, "current_tx", None)
    if tracer is not None and torch._guards.TracingContext.try_get():
        attribute = dynamo.source.AttrSource
        state, kinds = (
            attribute(tracer.import_source(__name__), "thread"),
            dynamo.guards.GuardBuilder,
        )
        dynamo.guards.install_guard(
            attribute(state, "routes").make_guard(kinds.ID_MATCH),
            attribute(state, "compute_dtype").make_guard(kinds.EQUALS_MATCH),
        )
        tag_compilers_caches()  # The setting belongs to a thread.


def _routed_as_now(function: Callable[..., Any]) -> Callable[..., Any]:
    first_time, was_unpatched = thread.in_force, thread.is_unpatched

    def again(*arguments: Any, **keywords: Any) -> Any:
        with _setting("replay", (first_time, patches)), _setting("is_unpatched", was_unpatched):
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
