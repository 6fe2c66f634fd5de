"""Makes each of Triton's autotuned kernels run with the config that the case chooses.

Left alone, an autotuner runs every config once for its timing and keeps only the fastest one's
result. Which one that is depends on the GPU and on chance, so each of them must be right.

Those timing runs are on the caller's own tensors, and happen only at the first call with each key.
So half of the cases have one such launch, and the others have none, as later calls do.
"""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# What a config that does not suit the device or the arguments raises. Triton passes over these.
_UNSUITABLE = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")
_DEFAULTS = {"num_ctas": 1, "maxnreg": None, "ir_override": None}
# It ends a choice's text, which shrinking and seed files keep.
_TWICE = ", launched twice, as tuning does"


class Choice(NamedTuple):
    """The config that one kernel ran with."""

    kernel: str
    configs: int  # how many it has
    text: str


def _text(kernel: str, config: Any) -> str:
    options = {k: v for k, v in config.all_kwargs().items() if _DEFAULTS.get(k, ...) != v}
    # A function's repr may have its address, which no other process would match.
    parts = (f"{key}={getattr(value, '__name__', value)}" for key, value in options.items())
    return f"{kernel}({', '.join(parts)})"


def _tuning_key(tuner: Any, arguments: dict[str, Any]) -> tuple[Any, ...]:
    dtypes = (getattr(arguments.get(name), "dtype", None) for name in tuner.arg_names)
    return tuner, *map(arguments.get, tuner.keys), *map(str, dtypes)


def _launch_as_for_timing(tuner: Any, config: Any, args: Any, keywords: Any) -> None:
    """The tuner's hooks are where reset_to_zero and restore_value act."""
    keywords = keywords | config.all_kwargs()
    arguments = dict(zip(tuner.arg_names, args)) | keywords
    if config.pre_hook:
        config.pre_hook(arguments)
    tuner.pre_hook(arguments)
    try:
        tuner.fn.run(*args, **keywords)
    except Exception as error:
        tuner.post_hook(arguments, exception=error)
        raise
    tuner.post_hook(arguments, exception=None)
    tuner.pre_hook(arguments, reset_only=True)


class ConfigChooser(contextlib.ExitStack):
    """Replaces Autotuner.run until it is closed. `announce` hears of a choice before its launch."""

    def __init__(self, announce: Callable[[list[Choice]], None]) -> None:
        super().__init__()
        self.announce = announce
        self.is_applied = False
        self.draw = 0
        self.pinned: Sequence[str] = ()
        self.chosen: list[Choice] = []
        self.tuned: set[tuple[Any, ...]] = set()  # the keys that this case has met

    def begin_case(self, draw: int, pinned: Sequence[str]) -> None:
        self.draw, self.pinned, self.chosen = draw, pinned, []
        self.tuned.clear()
        if self.is_applied or (module := sys.modules.get("triton.runtime.autotuner")) is None:
            return
        self.is_applied = True
        original = module.Autotuner.run
        self.callback(setattr, module.Autotuner, "run", original)
        module.Autotuner.run = lambda tuner, /, *args, **kw: self._run(original, tuner, args, kw)

    def _candidates(self, tuner: Any, args: Any, keywords: Any) -> list[Any]:
        """The configs that pruning leaves, starting with the case's own."""
        tuner.nargs = dict(zip(tuner.arg_names, args))
        allowed = list(tuner.prune_configs(keywords))
        name = tuner.base_fn.__name__
        pinned = [text.removesuffix(_TWICE) for text in self.pinned]
        wanted = [one for one in allowed if pinned and _text(name, one) in pinned]
        wanted.append(tuner.configs[self.draw % len(tuner.configs)])
        first = allowed.index(wanted[0]) if wanted[0] in allowed else self.draw % len(allowed)
        return allowed[first:] + allowed[:first]

    def _tunes(self, name: str, configs: int) -> bool:
        pinned = [text for text in self.pinned if text.startswith(f"{name}(")]
        return pinned[0].endswith(_TWICE) if pinned else self.draw // configs % 2 == 1

    def _run(self, original: Any, tuner: Any, args: Any, keywords: Any) -> Any:
        configs = tuner.configs
        if len(configs) == 1:
            return original(tuner, *args, **keywords)
        name = tuner.base_fn.__name__
        candidates = self._candidates(tuner, args, keywords)
        tunes = self._tunes(name, len(configs))
        key = _tuning_key(tuner, tuner.nargs | keywords)
        earlier = self.chosen
        for config in candidates:
            choice = Choice(name, len(configs), _text(name, config) + _TWICE * tunes)
            if choice not in earlier:
                self.chosen = [*earlier, choice]
                self.announce(self.chosen)
            # With one config Triton times nothing, and still calls that config's pre_hook.
            tuner.configs = [config]
            try:
                if tunes and key not in self.tuned:
                    _launch_as_for_timing(tuner, config, args, keywords)
                    self.tuned.add(key)
                return original(tuner, *args, **keywords)
            except Exception as error:
                if type(error).__name__ not in _UNSUITABLE or config is candidates[-1]:
                    raise
                self.chosen = earlier
            finally:
                tuner.configs = configs


class ConfigsTried:
    """Which configs a sweep's cases have drawn, and which of them ran."""

    def __init__(self) -> None:
        self.drawn: dict[tuple[str, int], set[int]] = {}  # by kernel and its number of configs
        self.ran: dict[tuple[str, int], set[str]] = {}

    def add(self, draw: int, chosen: Sequence[Choice]) -> None:
        for kernel, configs, text in chosen:
            self.drawn.setdefault((kernel, configs), set()).add(draw % configs)
            self.ran.setdefault((kernel, configs), set()).add(text.removesuffix(_TWICE))

    def repeats(self, draw: int) -> bool:
        """Whether some configs have not been drawn, and this draw would give none of them."""
        unfinished = [(n, drawn) for (_, n), drawn in self.drawn.items() if len(drawn) < n]
        return bool(unfinished) and all(draw % n in drawn for n, drawn in unfinished)

    def notes(self) -> list[str]:
        notes = []
        for (kernel, configs), ran in self.ran.items():
            note = f"{len(ran)} of the {configs} autotune configs of {kernel} ran"
            if len(self.drawn[kernel, configs]) < configs:
                note += "; more cases would reach others"
            elif len(ran) < configs:
                note += "; the others were pruned, or do not fit the device"
            notes.append(note)
        return notes
