"""Link a library loop and its rules into machine code, and call it with named arguments."""

from collections.abc import Callable, Mapping
from typing import Any

import numba

from rlcourse.core.jit.compiler import compile_loop, get_parameter_names, report_compilation
from rlcourse.core.jit.inlining import mark_inlined
from rlcourse.core.jit.rules import CompiledRule, Rule, inline_reference
from rlcourse.core.jit.translation.runtime import GuardFailure, RuleTimeout
from rlcourse.core.messages import get_function_name, quote_line


class MachineCode:
    """`loop` compiled for `functions`, and for other arguments of the types in `example`.

    The three mappings have the loop's parameter names as keys. The library's functions are
    inlined. A user's rule, given in `compiled_rules`, is passed by its address, so that one cached
    loop serves every user.
    """

    def __init__(
        self,
        loop: Callable[..., None],
        functions: Mapping[str, Any],
        compiled_rules: Mapping[str, CompiledRule],
        example: Mapping[str, Any],
    ) -> None:
        inlined = {
            name: inline_reference(f.reference) if isinstance(f, Rule) else mark_inlined(f)
            for name, f in functions.items()
            if name not in compiled_rules
        }
        types = {name: numba.typeof(value) for name, value in example.items()}
        for name in compiled_rules:
            types[name] = numba.types.FunctionType(functions[name].signature)
        self._parameter_names = [name for name in get_parameter_names(loop) if name not in inlined]
        signature = tuple(types[name] for name in self._parameter_names)
        with report_compilation():
            self._entry_point = compile_loop(loop, **inlined).compile(signature)
        self._rules = [(functions[name], compiled) for name, compiled in compiled_rules.items()]
        self._dispatchers = {name: rule.dispatcher for name, rule in compiled_rules.items()}
        self.failure_reason = ""  # why `try_call` last returned False

    def try_call(self, arguments: dict[str, Any]) -> bool:
        """Return whether the loop finished, or False if a rule needs Python's semantics."""
        arguments = arguments | self._dispatchers
        try:
            self._entry_point(*(arguments[name] for name in self._parameter_names))
        except (GuardFailure, ArithmeticError, LookupError, ValueError, MemoryError) as error:
            if not self._rules:
                raise
            name, line = self.locate_error(error)
            self.failure_reason = f"{name} met a value on {line} that machine code does not handle"
            return False
        return True

    def locate_error(self, error: Exception) -> tuple[str, str]:
        """Return the name of the rule that raised `error`, and the line."""
        for rule, compiled in self._rules:
            match error:
                case GuardFailure(args=(name, index)) | RuleTimeout(args=(name, index)):
                    if name == rule.reference.__name__:
                        return get_function_name(rule.function), quote_line(
                            *compiled.locations[index]
                        )
        code = rule.function.__code__
        return get_function_name(rule.function), quote_line(code.co_filename, code.co_firstlineno)
