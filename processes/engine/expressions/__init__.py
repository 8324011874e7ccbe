"""Guards and `${…}` templates: one grammar, compiled to closures under one of two sets of rules."""

from processes.engine.expressions.expression import Expression, compile_guard, compile_template, compose
from processes.engine.expressions.syntax import ExpressionError

__all__ = ["Expression", "ExpressionError", "compile_guard", "compile_template", "compose"]
