"""What the add-on's preferences say, for all that needs them."""

from typing import Any

import bpy

from ...solver.declarations import Place
from ...solver.options import Options
from ...solver.performer import ModelFiles
from ..settings.forms import Form

ADD_ON = __name__.rsplit(".", 3)[0]
PREFERENCES_FORM = Form(Options, (Place.PREFERENCES,))


def preferences() -> Any:
    """Return them, or None if the package was registered by a script and not enabled as an add-on."""
    add_on: Any = bpy.context.preferences.addons.get(ADD_ON)
    return add_on.preferences if add_on else None


def preferred_options() -> dict[str, Any]:
    """Return those of the solver's options that the preferences set."""
    if preferences() is None:
        return {}
    return {name: value for name, value in PREFERENCES_FORM.read(preferences()).items() if value is not None}


def model_files() -> ModelFiles:
    """Return the paths of the SMPL model and its DMPL file. Either may be None."""
    preferred = preferred_options()
    return preferred.get("model"), preferred.get("dmpl")
