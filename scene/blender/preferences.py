"""What the add-on's preferences say, for all that needs them."""

from typing import Any

import bpy

from ...solver.performer import ModelFiles

ADD_ON = __name__.rsplit(".", 3)[0]


def preferences() -> Any:
    """None if the package was registered by a script, not enabled as an add-on."""
    add_on: Any = bpy.context.preferences.addons.get(ADD_ON)
    return add_on.preferences if add_on else None


def model_files() -> ModelFiles:
    """DMPL counts only beside a model."""
    model, dmpl = (bpy.path.abspath(getattr(preferences(), name, "")) or None for name in ("model", "dmpl"))
    return model, model and dmpl
