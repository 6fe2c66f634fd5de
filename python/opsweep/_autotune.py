"""Makes each of Triton's autotuned kernels run with the config that the case chooses.

Left alone, an autotuner runs every config once for its timing and keeps only the fastest one's
result. Which one that is depends on the GPU and on chance, so each of them must be right.
"""

import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# What a config that does not suit the device or the arguments raises. Triton passes over these.
_UNSUITABLE = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")
_DEFAULTS = {"num_ctas": 1, "maxnreg": None, "ir_override": None}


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


class ConfigChooser(contextlib.ExitStack):
    """Replaces Autotuner.run until it is closed. `announce` hears of a choice before its launch."""

    def __init__(self, announce: Callable[[list[Choice]], None]) -> None:
        super().__init__()
        self.announce = announce
        self.is_applied = False
        self.draw = 0
        self.pinned: Sequence[str] = ()
        self.chosen: list[Choice] = []

    def begin_case(self, draw: int, pinned: Sequence[str]) -> None:
        self.draw, self.pinned, self.chosen = draw, pinned, []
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
        wanted = [one for one in allowed if self.pinned and _text(name, one) in self.pinned]
        wanted.append(tuner.configs[self.draw % len(tuner.configs)])
        first = allowed.index(wanted[0]) if wanted[0] in allowed else self.draw % len(allowed)
        return allowed[first:] + allowed[:first]

    def _run(self, original: Any, tuner: Any, args: Any, keywords: Any) -> Any:
        configs = tuner.configs
        if len(configs) == 1:
            return original(tuner, *args, **keywords)
        name = tuner.base_fn.__name__
        candidates = self._candidates(tuner, args, keywords)
        earlier = self.chosen
        for config in candidates:
            choice = Choice(name, len(configs), _text(name, config))
            if choice not in earlier:
                self.chosen = [*earlier, choice]
                self.announce(self.chosen)
            # With one config Triton times nothing, and still calls that config's pre_hook.
            tuner.configs = [config]
            try:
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
            self.ran.setdefault((kernel, configs), set()).add(text)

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
