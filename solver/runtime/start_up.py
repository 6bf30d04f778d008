"""Load what a marker solve needs. For a short take, this loading is half of the whole time."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import ModuleType

from ..body.correctives import load_correctives
from ..body.model import load_body
from ..body.shape_mixture import load_shape_mixtures
from ..tissue.modes import load_tissue
from ..tissue.natural_modes import load_exemplars

ASSET_LOADERS = (load_body, load_correctives, load_shape_mixtures, load_tissue, load_exemplars)  # each is cached


@cache
def load_pipeline() -> ModuleType:
    """Import the pipeline, and with it torch, while another thread unpacks the body's assets.

    The import makes several hundred thousand objects that stay for good, so the garbage collector is kept off them.
    """
    gc.disable()
    try:
        with ThreadPoolExecutor(1) as pool:
            for load in ASSET_LOADERS:
                pool.submit(load)  # one that fails does so again where it is needed
            from .. import pipeline
        gc.freeze()
    finally:
        gc.enable()
    return pipeline
