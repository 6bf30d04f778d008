"""Fleshout turns motion capture into a living body. This file is importable without Blender."""

__version__ = "0.1.0"

_commands: list[object] = []


def register() -> None:
    import bpy

    from . import operators, panels
    from .cli import main
    from .scene.settings import delivery, take_settings

    for part in (take_settings, delivery, operators, panels):
        part.register()

    def run(arguments: list[str]) -> int:
        return main(arguments, operators.preferences.command_defaults())

    command = bpy.utils.register_cli_command("fleshout", run)  # type: ignore[func-returns-value]
    _commands.append(command)


def unregister() -> None:
    import bpy

    from . import operators, panels
    from .scene.settings import delivery, take_settings

    bpy.utils.unregister_cli_command(_commands.pop())
    for part in (panels, operators, delivery, take_settings):
        part.unregister()
