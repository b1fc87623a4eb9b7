"""Generate the source of random update rules, from the constructs that students write."""

import contextlib
import importlib.util
import io
import random
from textwrap import indent

import numpy as np

import rlcourse as rl

ALPHA, GAMMA, LAMBDA, EPISODE_COUNT = 0.5, 0.9, 0.6, 2
RARE_REWARDS = [0.0, -1.0, 3.0, 7.0, 70.0, -1000.0, 0.25, 1e30]
PREAMBLE = """\
import math
import numpy as np

WEIGHTS = np.array([0.5, -1.0, 0.0, 2.0])
LIMIT = 3


def blend(old, new, step=0.5):
    return old + step * (new - old)


def clip(value, bound):
    if value > bound:
        return bound
    elif value < -bound:
        return -bound
    return value


def count_down(steps):
    return 0 if steps <= 0 else 1 + count_down(steps - 1)


def add_to(table, index, amount):
    table[index] += amount
    return table[index]


"""
# F is a float, I an integer, B a boolean, N any of these, A a vector of 4, M a mask of 4,
# T a 4 × 4 table, L a list, X an index and S a slice. The first entries have no subexpression.
EXPRESSIONS = {
    "F": (
        "r; alpha; gamma; x; y; V[s]; V[s_next]; 0.0; 2.5; -1.0; 1e308",
        """<N> + <F>; <F> - <N>; <N> * <F>; <N> / <N>; <F> // <N>; <N> % <F>; float(<F>) ** <I>;
        <N> ** float(<F>);
        2 ** -max(<I>, -99); abs(<F>); -<N>; float(<N>); max(<N>, <N>); min(<N>, <N>, <N>);
        <N> if <B> else <N>;
        <N> or <N>; <N> and <N>; math.sqrt(<N>); math.log(<N>); math.exp(<N>); np.sqrt(<F>);
        np.sign(<N>); np.maximum(<N>, <N>); np.clip(<F>, -1, 1); blend(<N>, <N>); clip(<N>, <N>);
        <A>[<X>]; <A>.max(); np.min(<A>); <A>.sum(); np.mean(<A>[<S>]); max(<A>); sum(<A>[<S>]);
        <A> @ <A>; sum(<L>); max(<L>); <L>[<X>]; <T>[<X>, <X>]; <T>.max(); np.prod(<A>); V.sum();
        sum(<N> * v for v in <A> if <B>); next(v for v in <A> if v > <N>); np.where(<B>, <N>, <N>);
        max(<L>, key=lambda v: abs(v - x)); add_to(V, <X>, <F>); np.average(<A>, weights=<A>)""",
    ),
    "I": (
        "s; s_next; k; 0; 1; 2; -3; LIMIT; int(r); len(V)",
        """<I> + <I>; <I> - <B>; <I> * <I>; <I> // <I>; <I> % <I>; <I> ** 2; 2 ** min(<I>, 99);
        -<I>; ~<I>;
        <I> & <I>; abs(<I>); int(<N>); round(<N>); math.floor(<N>); <B> + <B>; <B> * <I>; <M>.sum();
        np.argmax(<A>); <A>.argmin(); len(<L>); len(<A>[<M>]); min(<I>, <I>); count_down(<I>);
        <L>.index(<N>); <L>.count(<N>); np.count_nonzero(<A>); range(<I>, 9)[<S>][<X>];
        sum(<M>); divmod(<I>, <I>)[1]; np.flatnonzero(<M>)[<X>]; len({int(v) for v in <A>})""",
    ),
    "B": (
        "done; flag; True; r > 2; r < 0; V[s] > 0; s == 50; V[s_next] >= V[s]",
        """<N> < <N>; <N> == <N>; <N> != <N>; <N> <= <N> < <N>; not <N>; <B> and <B>; <B> or <B>;
        <B> & <B>; <B> ^ <B>; <B> * <B>; ~<B>; bool(<N>); <M>.any(); np.all(<M>); <N> in <L>;
        <N> not in <A>; any(v > <N> for v in <A>); np.isnan(<F>); np.isclose(<F>, <N>);
        (<I>, <I>) == (s, 1); math.isclose(<N>, <N>)""",
    ),
    "A": (
        "row; V[:4]; V[1:5]; V[3::-1]; V[-4:]; WEIGHTS; np.arange(4); np.zeros(4)",
        """<A> + <A>; <A> - <N>; <N> * <A>; <A> / <N>; <A> / <A>; <A> * <M>; <A> ** 2; <A> ** 0.5;
        <A> // 2; <A> % 3; -<A>; abs(<A>); <M> + <M>; <M> * 1; <A>.copy(); <A>[::-1];
        np.cumsum(<A>);
        np.where(<M>, <A>, <N>); np.minimum(<A>, <N>); np.full(4, <N>); <A>.astype(int); <T>[<X>];
        <T>[:, <X>]; <T>.max(axis=1); <T>.sum(axis=0); V[np.arange(4) * <I>]; np.eye(4)[<X>];
        np.array([<N>, <N>, 1, 2]); np.append(<A>[1:], <N>); np.zeros_like(<A>); np.sort(<A>)""",
    ),
    "M": (
        "row > 0; V[:4] == V[:4].max(); WEIGHTS != 0",
        "<A> > <N>; <A> == <A>; <M> & <M>; <M> | <B>; ~<M>; np.isfinite(<A>); <A>.astype(bool)",
    ),
    "T": (
        "table; V[:16].reshape(4, 4); np.eye(4)",
        "<T> * <N>; <T> + <A>; <A>[:, None] - <A>; <T>.T; <T> - <T>.max(axis=1, keepdims=True)",
    ),
    "L": (
        "items; [r, 1]; list(row)",
        """[<N>, <N>, <N>]; <A>.tolist(); [v * <N> for v in <A>]; <L>[<S>]; <L> + <L>; sorted(<L>);
        [<N>] * 3; [i + v for i, v in enumerate(<L>)]; list(reversed(<L>));
        [u - v for u, v in zip(<A>, <L>)]; list(range(max(<I>, -9), 4))""",
    ),
    "X": ("0; 1; -1; 2; s % 4", "<I> % 4; min(<I>, 3); <I>"),
    "S": (":; 1:; :-1; ::-1; ::2", "<X>:; :<X>; <X>:<X>; <X>::-1; <X>:<X>:<I>"),
}
STATEMENTS = (
    """x = <N>; y = <F>; k = <I>; flag = <B>; x += <N>; y *= <F>; k += <I>; x, y = y, <F>;
    rare = <N>;
    V[s] += alpha * <F>; V[s_next] = <N>; V[<I>] -= <F>; V[1:] += V[:-1]; V[:4] = <A>;
    V[2:6] += <A>;
    V[:4][<M>] = <N>; V[np.arange(4) // 2] += <A>; V *= 0.5; row = <A>; row += <A>; row[<X>] = <N>;
    row[<S>] *= <N>; row[:] = <A>; table = <T>; table[<X>] += <A>; table += table.T; items = <L>;
    items.append(<N>); items[<X>] = <N>; x = items.pop(); items.insert(<X>, <N>); print(<N>);
    np.add(<A>, <N>, out=row); seen[<I>] = <N>; x = seen.get(<I>, <N>); y += rare;
    assert <B> or r < 9;
    y = (x := <N>) + x""",
    """if <B>:|; if <B>:|else:|; if r > 2:|elif <N>:|; for k in range(max(<X>, -9), 3):|;
    for x in <A>:|;
    for k, x in enumerate(<L>[:3]):|; for k in range(3):|else:|; for k, x in seen.items():|;
    for y in (1, <N>):|; for k in {int(v * 9) for v in <A>}:|;
    try:|except Exception:|; with np.errstate(all='ignore'):|; WHILE""",
)


def split_choices(text):
    return [" ".join(choice.split()) for choice in text.split(";")]


def expand_template(rng, template, depth):
    head, *parts = template.replace("< <", "\0<").replace("<= <", "\1<").split("<")
    for part in parts:
        if part[1:2] == ">":
            head += generate_expression(rng, part[0], depth) + part[2:]
        else:
            head += "<" + part
    return head.replace("\0", "< ").replace("\1", "<= ")


def generate_expression(rng, kind, depth):
    kind = rng.choice("FFFIIB") if kind == "N" else kind
    is_leaf = depth <= 0 or rng.random() < (0.7 if kind in "XS" else 0.3)
    text = expand_template(
        rng, rng.choice(split_choices(EXPRESSIONS[kind][not is_leaf])), depth - 1
    )
    return text if kind == "S" or text.isidentifier() else f"({text})"


def generate_block(rng, depth, statement_count, is_in_loop=False):
    lines = []
    for _ in range(statement_count):
        if depth and rng.random() < 0.3:
            template = rng.choice(split_choices(STATEMENTS[1]))
            if template == "WHILE":
                counter = f"count{depth}"
                lines.append(f"{counter} = 0")
                template = f"while ({counter} := {counter} + 1) < 4 and <B>:|"
            for position, header in enumerate(template.split("|")[:-1]):
                is_loop = is_in_loop or (position == 0 and header.startswith(("for", "while")))
                body = generate_block(rng, depth - 1, rng.randint(1, 2), is_loop)
                lines += [expand_template(rng, header, 1), indent(body, "    ")]
        elif rng.random() < 0.08:
            jump = rng.choice(["break", "continue"]) if is_in_loop else "return"
            lines.append(expand_template(rng, f"if <B>: {jump}", 1))
        else:
            lines.append(expand_template(rng, rng.choice(split_choices(STATEMENTS[0])), 2))
    return "\n".join(lines)


def generate_td_rule(seed):
    """Return a module that defines `update`, with the parameters of `td0_update`."""
    rng = random.Random(seed)
    body = f"""\
x, y, k, flag = 0, r, 1, False
row, table, items, seen = V[4:8] + r, np.ones((4, 4)), [r, V[s]], {{}}
if r != 7: rare = 1
{generate_block(rng, 2, rng.randint(2, 4))}
V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])
V[20], V[21], V[22], V[23], V[24] = x, y, k, flag, len(items)
V[25:29], V[29:33], V[33] = row, table[1], items[-1]"""
    return f"{PREAMBLE}def update(V, s, r, s_next, done, alpha, gamma):\n{indent(body, '    ')}\n"


TRACE_STATEMENTS = (
    """e *= gamma * lam; e[:] = lam * e * gamma; e *= 1.0001; e[:] = e * 0.9 + 1e-3; e /= 2;
    for x in range(len(V)): e[x] *= gamma * lam; e[1:] = 0.5 * e[:-1]; e[e < 0.01] = 0""",
    """e[s] += 1; e[s] = 1; e[s] = (1 - alpha) * e[s] + 1; e[s] = 2 if e[s] == 0 else 1;
    e[s] += 1 + (s > 70); e[s_next] += 1; e[s] += STEP_SIZES[s]; e[s] = min(e[s] + 1, 1.5)""",
    """V += alpha * delta * e; V[:] = V + e * delta * alpha; V -= -delta * (alpha * e);
    V += 1e9 * delta * e; V += STEP_SIZES * delta * e; V += alpha * delta * e / len(V);
    V += alpha * delta * (e > 0); V += alpha * (delta * e - 0.01 * V); V += delta * e / e.sum();
    for x in range(V.shape[0]): V[x] += alpha * delta * e[x];
    for x in range(len(V)): V[x] += alpha * (r + gamma * V[s_next] - V[s]) * e[x]""",
)


def generate_trace_rule(seed, state_count):
    """Return a module that defines `update`, with the parameters of `td_lambda_update`."""
    rng = random.Random(seed)
    lines = ["delta = (r if done else r + gamma * V[s_next]) - V[s]"]
    for choices in map(split_choices, TRACE_STATEMENTS):
        lines.append(rng.choice(choices[:3] if rng.random() < 0.5 else choices))
    return (
        f"{PREAMBLE}STEP_SIZES = np.linspace(0.1, 0.2, {state_count})\n"
        "def update(V, e, s, r, s_next, done, alpha, gamma, lam):\n"
        + indent("\n".join(lines), "    ")
    )


def load_rule(path, source):
    """Write `source` to `path`, import it, and return its function `update`."""
    path.write_text(source, "utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.update


def capture_outcome(function, *arguments):
    """Return the function's result, or the class of its exception."""
    with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
        try:
            return function(*arguments)
        except Exception as error:
            return type(error)


def draw_td_arguments(rng):
    V = rng.choice([0.0, 1.0, -2.0, 3.0], 60) if rng.random() < 0.5 else rng.normal(0, 3, 60)
    if rng.random() < 0.2:
        V[rng.integers(8, size=2)] = rng.choice([np.nan, np.inf, -np.inf, -1e30], 2)
    s, s_next = rng.choice([*range(8), 50], 2).tolist()
    return V, s, float(rng.choice([1.0, *RARE_REWARDS])), s_next, rng.random() < 0.3, ALPHA, GAMMA


def build_chain(order, rewards):
    """Return an MDP that visits the states in `order`, and ends in the last."""
    P, R = np.eye(len(order)), np.zeros(len(order))
    P[order[:-1]], R[order[:-1]] = P[order[1:]], rewards
    return rl.MDP.from_arrays(P[:, None], R[:, None], GAMMA, start=order[0], terminal=order[-1:])


def run_plain_loop(rule, order, rewards, has_traces):
    V = np.zeros(len(order))
    for _ in range(EPISODE_COUNT):
        tables, lam = ((V, np.zeros(len(V))), [LAMBDA]) if has_traces else ((V,), [])
        for s, r, s_next in zip(order, rewards, order[1:], strict=False):
            rule(*tables, s, r, s_next, s_next == order[-1], ALPHA, GAMMA, *lam)
    return V
