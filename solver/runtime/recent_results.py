"""Let the warm worker reuse what it worked out for an earlier job.

Each job reads its arguments anew from files, so they are recognised by their contents and not by their identity.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

KEPT = 2  # results of each function: a performer's and a character's; a dense mesh's fill hundreds of megabytes

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def keeps_recent_results(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache a pure function of arrays and dataclasses, as `lru_cache` does others. No caller may change a result."""
    results: dict[bytes, Result] = {}  # the least recently used first

    @wraps(function)
    def cached(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        digest = hashlib.sha256()
        for part in _contents((arguments, keywords)):
            digest.update(part)
        key = digest.digest()
        result = results.pop(key) if key in results else function(*arguments, **keywords)
        results[key] = result
        if len(results) > KEPT:
            del results[next(iter(results))]
        return result

    return cached


def _contents(value: Any) -> Iterator[bytes]:
    """Yield bytes that are the same for equal values. Of a dataclass only the fields count, and not what it caches."""
    if is_dataclass(value):
        yield from _contents({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, dict):
        yield from _contents(list(value.items()))
    elif isinstance(value, tuple | list):
        yield pickle.dumps(("items", len(value)))
        for item in value:
            yield from _contents(item)
    elif isinstance(value, np.ndarray):
        yield pickle.dumps((value.dtype.str, value.shape))
        yield value.tobytes()
    else:
        yield pickle.dumps(value)
