"""Map the exceptions of Python and NumPy to likely causes, for any exercise."""

import re

from rlcourse.checks.probe import Outcome

# A pattern for "<type>: <message>", the cause and the advice. NumPy raises the same few types for
# many reasons, so only the message tells them apart. The first match counts.
_CAUSES = (
    (
        r"setting an array element with a sequence|only \S+ arrays can be converted",
        "uses an array where one number belongs",
        "An entry holds one number, and this is a whole array. Is a sum or a maximum missing?",
    ),
    (
        r"only integers, slices|indices must be (integers|of integer)",
        "uses an index that is not an integer",
        "An index must be an integer. This one is something else, such as a float or a pair.",
    ),
    (
        r"cannot be interpreted as an integer",
        "passes something else where a count belongs",
        "`range` and array sizes need integers. `len(x)` gives an array's length, and `//` rounds.",
    ),
    (
        r"truth value of an array",
        "uses a whole array as a condition",
        "A condition must be one True or False, not an array of them.",
    ),
    (
        r"out of bounds for axis|index out of range",
        "indexes past the end of an array",
        "Check the order of the indices, and where each loop ends.",
    ),
    (
        r"too many indices|invalid index to scalar|^AxisError",
        "uses an axis that the array does not have",
        "Print the array's .shape. Each index or sum removes one axis.",
    ),
    (
        r"math range error",
        "overflows",
        "An exponential overflowed. Can its argument be kept at 0 or below?",
    ),
    (
        r"^ZeroDivisionError",
        "divides by zero",
        "Check whether the divisor is off by one, and whether 0 needs a case of its own.",
    ),
    (
        r"Singular matrix",
        "solves equations that have no single solution",
        "Is a term, such as γ, missing?",
    ),
    (
        r"operand type\(s\) for \^|ufunc 'bitwise_xor'",
        "uses ^ for a power",
        "In Python a power is written **, and ^ means something else.",
    ),
    (
        r"could not (be )?broadcast|mismatch in its core dimension|shapes .* not aligned",
        "combines arrays of different shapes",
        "Two arrays' shapes do not fit. Print each one's .shape.",
    ),
    (
        r"Cannot cast ufunc .* from dtype\('float\d+'\) to dtype\('(int|bool)",
        "adds floats into an array of integers",
        "Make the array with dtype=float.",
    ),
    (
        r"[Pp]robabilities (do not sum to 1|contain NaN|are not non-negative)",
        "draws with probabilities that are not a distribution",
        "Print them: each must be at least 0, and their sum must be 1.",
    ),
    (
        r"Generator' object has no attribute '(rand|randn|randint)'",
        "calls rng with the method names of np.random",
        "A generator has rng.random(), rng.normal() and rng.integers(n).",
    ),
    (
        r"'numpy.ndarray' object has no attribute '(index|append|count|reverse)'",
        "calls a list's method on an array",
        "Use NumPy's function for it, or make a list with .tolist().",
    ),
    (
        r"'(numpy\.\w+|int|float)' object is not callable",
        "calls a number or an array as a function",
        "Index with square brackets, and write * for a product. Has a variable, such as max or "
        "sum, hidden a function?",
    ),
    (
        r"^RecursionError",
        "calls itself without end",
        "A recursive function needs a base case that every call reaches.",
    ),
    (
        r"^UnboundLocalError",
        "reads a variable before it is assigned",
        "Assign it on every branch, and before a loop that may run no times.",
    ),
    (
        r"^NameError",
        "uses a name that is not defined",
        "Check its spelling against the parameters, and run the cell that defines it.",
    ),
)


def find_error_cause(outcome: Outcome) -> tuple[str, str] | None:
    """Return the cause and the advice for the error in `outcome`, or None if it is unfamiliar."""
    error = re.sub(r" on line \d+( \(`.*?`\))?(?=: )", "", outcome["error"], count=1)
    matches = ((cause, advice) for pattern, cause, advice in _CAUSES if re.search(pattern, error))
    return next(matches, None)
