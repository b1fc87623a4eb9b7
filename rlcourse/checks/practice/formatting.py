"""Format numbers and arithmetic in mathematical notation."""

from collections.abc import Iterable

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def format_number(x: float) -> str:
    """Format `x` with at most six significant digits, using the characters − and ∞."""
    return f"{round(float(x), 6):zg}".replace("-", "−").replace("inf", "∞")


def format_operand(x: float) -> str:
    """Format `x` to follow an operator: in parentheses if it is negative."""
    return f"({format_number(x)})" if format_number(x).startswith("−") else format_number(x)


def format_list(values: Iterable[float]) -> str:
    """Format `values`, separated by commas."""
    return ", ".join(map(format_number, values))


def add_subscript(symbol: str, index: int) -> str:
    """Return `symbol` with `index` as a subscript."""
    return symbol + str(index).translate(_SUBSCRIPTS)


def format_weighted_sum(weights: Iterable[float], values: Iterable[float]) -> str:
    """Format the sum of the products of `weights` and `values`."""
    return " + ".join(
        f"{format_number(w)} × {format_operand(x)}" for w, x in zip(weights, values, strict=True)
    )


def format_target(r: float, gamma: float, value: float) -> str:
    """Format `r + gamma × value`."""
    return f"{format_number(r)} + {format_number(gamma)} × {format_operand(value)}"


def format_update(estimate: float, alpha: float, target: float) -> str:
    """Format `estimate + alpha × (target − estimate)`."""
    return (
        f"{format_number(estimate)} + {format_number(alpha)} × ({format_number(target)} "
        f"− {format_operand(estimate)})"
    )


def format_mean_update(estimate: float, k: float, sample: float) -> str:
    """Format `estimate + (sample − estimate) / k`."""
    return (
        f"{format_number(estimate)} + ({format_number(sample)} − "
        f"{format_operand(estimate)}) / {format_number(k)}"
    )


def format_equation(name: str, arithmetic: str, value: float) -> str:
    """Format `name = arithmetic = value`, rounding `value` to three decimals."""
    is_exact = abs(value - round(value, 3)) < 1e-9
    result = f"= {format_number(value)}" if is_exact else f"≈ {format_number(round(value, 3))}"
    return f"{name} = {arithmetic} {result}" if arithmetic else f"{name} {result}"
