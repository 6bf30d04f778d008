"""Evaluate a driver's simple expression for many frames at once. Its text is parsed, and never run."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from ...solver.arrays import Array


class NeedsPlayback(Exception):
    """Only Blender can tell what this does, so the scene has to be played."""


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.And: lambda left, right: np.where(left, right, left),  # as in Python, these give one of their operands
    ast.Or: lambda left, right: np.where(left, left, right),
}
FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {  # by their names and their counts of arguments
    ("abs", 1): np.abs,
    ("sin", 1): np.sin,
    ("cos", 1): np.cos,
    ("atan2", 2): np.arctan2,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("clamp", 3): np.clip,
}


def evaluate_expression(expression: str, variables: Mapping[str, Array]) -> Array:
    """Return the (F,) or (1,) values of an expression in (F,) or (1,) variables, or raise `NeedsPlayback`."""

    def value_of(node: ast.expr) -> Array:
        result: Any
        match node:
            case ast.Constant(float() | int() as number):
                result = number
            case ast.Name(name) if name in variables:
                result = variables[name]
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                result = OPERATORS[type(operator)](value_of(operand))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                type(operator) in OPERATORS
            ):
                result = OPERATORS[type(operator)](value_of(left), value_of(right))
            case ast.BoolOp(operator, operands):
                result = reduce(OPERATORS[type(operator)], map(value_of, operands))
            case ast.IfExp(condition, if_true, if_false):
                result = np.where(value_of(condition), value_of(if_true), value_of(if_false))
            case ast.Call(ast.Name(name), arguments, []) if (name, len(arguments)) in FUNCTIONS:
                result = FUNCTIONS[name, len(arguments)](*map(value_of, arguments))
            case _:
                raise NeedsPlayback(f"the expression {expression}")
        return np.atleast_1d(result).astype(float, copy=False)

    try:
        with np.errstate(divide="raise", invalid="raise"):  # Blender stops a driver at such an error
            return value_of(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, FloatingPointError) as error:
        raise NeedsPlayback(f"the expression {expression}") from error
