"""The array type that crosses module borders. Docstrings and comments give its shape and units."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
