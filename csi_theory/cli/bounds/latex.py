"""Formulas in Python's syntax, as LaTeX that needs no package.

They are set as typed, because sympy would reorder them and multiply them out.
"""

import ast
import re

_GREEK = re.compile("alpha|gamma|delta|epsilon|nu|xi|rho")
_RELATIONS = {"=": "=", "<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "~": r"\approx"}
_FUNCTIONS = {"sqrt": r"\sqrt{%s}", "ceiling": r"\left\lceil %s \right\rceil"}


def sentence(words: str) -> str:
    def inline(match: re.Match[str]) -> str:
        return "$" + re.sub(r"\d{20}(?=\d)", r"\g<0>\\allowbreak ", relation(match[1])) + "$"

    return re.sub(r"\$(.+?)\$", inline, words).replace("i.i.d. ", r"i.i.d.\ ")


def relation(formula: str) -> str:
    pieces = re.split(r" ([<>]=?|=|~) ", formula)
    return " ".join(_RELATIONS.get(piece) or _expression(piece) for piece in pieces)


def _expression(source: str) -> str:
    if re.fullmatch(r"-?[\d.,]+(e[+-]\d+|[\^/][\d.]+)?", source):
        return _number(source)
    source = source.replace("_{t-1}", "_before")

    def tex(node: ast.expr, power: bool = False, product: bool = False) -> str:
        """`node`, in brackets if it needs them as the base of a `power` or in a `product`."""
        bracket = power
        match node:
            case ast.Name(name):
                base, _, index = name.replace("before", "t-1").partition("_")
                base = "\\" + base.replace("eps", "vareps") if _GREEK.fullmatch(base) else base
                return f"{base}_{{{index}}}" if index else base
            case ast.Constant():
                return _number(ast.get_source_segment(source, node) or "")
            case ast.Call(ast.Name(name), [argument]) if name in _FUNCTIONS:
                inner = _FUNCTIONS[name] % tex(argument)
            case ast.Call(ast.Name(name), [argument]):  # a ratio stays on the line, as in ln(2/d)
                inside = re.sub(r"^\\frac\{(.+?)\}\{(.+)\}$", r"\1/\2", tex(argument))
                inside = rf"\!\left({inside}\right)" if r"\left" in inside else f"({inside})"
                inner = (r"\ln" if name == "ln" else name) + inside
            case ast.UnaryOp(ast.USub(), operand):
                inner = "-" + tex(operand, product=True)
            case ast.BinOp(left, ast.Pow(), right):
                inner = f"{tex(left, power=True)}^{{{tex(right)}}}"
            case ast.BinOp(left, ast.Div(), right):
                inner = rf"\frac{{{tex(left)}}}{{{tex(right)}}}"
            case ast.BinOp(left, ast.Mult(), right):
                inner = f"{tex(left, product=True)} {tex(right, product=True)}"
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                plus = isinstance(sign, ast.Add)
                inner = f"{tex(left)} {'+' if plus else '-'} {tex(right, product=not plus)}"
                bracket = power or product
            case _:
                raise ValueError(f"cannot typeset {source}")
        return rf"\left({inner}\right)" if bracket else inner

    return tex(ast.parse(source, mode="eval").body)


def _number(figure: str) -> str:
    figure = re.sub(r"\^(.+)", r"^{\1}", figure).replace(",", "{,}")
    return re.sub(r"e\+?(.+)", r" \\times 10^{\1}", figure)
