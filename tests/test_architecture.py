"""Imports run one way, also those inside functions."""

import ast
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ("solver", "scene", "cli", "operators", "panels")  # each may import those before it
SOLVER_LAYERS = (  # a module that is named here stands apart from its folder
    "__init__ arrays errors declarations geometry storage runtime surroundings",
    "body",
    "capture options time_offsets",
    "performer tissue priors contact face",
    "data",
    "editing",
    "optim retarget",
    "flesh props invention",
    "stages",
    "labeling shape simulation judging",
    "reports export",
    "solution edited_solves model_markers reports/thumbnail",
    "pipeline many_takes video clips face_takes",
    "runtime/jobs runtime/server runtime/start_up",
)


def modules(*folders):
    return [path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*.py")]


@cache
def imports(module):
    """The project's files and the libraries that it names."""
    own, libraries = set(), set()
    for node in ast.walk(ast.parse((ROOT / module).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            libraries |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            libraries.add(node.module.partition(".")[0])
        elif isinstance(node, ast.ImportFrom):
            base = module.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for path in (base, *(base / alias.name for alias in node.names)):
                own |= {file for file in (Path(f"{path}.py"), path / "__init__.py") if file in everything()}
    return own, libraries


@cache
def everything():
    return set(modules(*LAYERS))


@pytest.mark.parametrize(
    ("folders", "banned"),
    [
        (LAYERS[:1], {"bpy", "bmesh", "mathutils", "bpy_extras"}),
        (LAYERS[1:], {"torch", "scipy", "ezc3d", "av", "ai_edge_litert"}),
    ],
)
def test_no_side_reaches_the_others_libraries(folders, banned):
    reached = set(modules(*folders))
    while further := {other for module in reached for other in imports(module)[0]} - reached:
        reached |= further
    assert len(reached) > 50
    assert {str(module) for module in reached if imports(module)[1] & banned} == set()


def test_imports_follow_the_flow():
    within = {name: number for number, names in enumerate(SOLVER_LAYERS) for name in names.split()}

    def place(module):
        top, *rest = module.with_suffix("").parts
        return LAYERS.index(top), within.get("/".join(rest), within[rest[0]]) if top == "solver" else 0

    against = [f"{a} imports {b}" for a in everything() for b in imports(a)[0] if place(b) > place(a)]
    assert against == []


def test_one_name_means_one_thing():
    files = Counter(module.name for module in modules("solver", "scene") if module.name != "__init__.py")
    trees = [ast.parse((ROOT / module).read_text("utf-8")) for module in everything()]
    classes = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in (files + classes).items() if count > 1] == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert {".".join(("fleshout", *module.parent.parts)) for module in everything()} <= set(listed)
