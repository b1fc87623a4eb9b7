"""The solved TD notebook, and edits that reproduce students' mistakes."""

import copy
import functools

import nbformat
from lesson_files import build_solved_notebook, find_cell, load_notebook

make_code_cell, make_markdown_cell = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
_load_solved = functools.cache(
    lambda: build_solved_notebook("05_td", explain_cliff="Mine.", explain_step_size="Too.")
)
_load_blank = functools.cache(lambda: load_notebook("05_td"))

TD0_SIGNATURE = "def td0_update(V, s, r, s_next, done, alpha, gamma):\n"
TD0_BODY = "    V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])\n"
CORRECT_ANSWER = TD0_SIGNATURE + TD0_BODY
WRONG_ANSWER = TD0_SIGNATURE + "    V[s] += alpha * (r + gamma * V[s_next] - V[s])\n"


def build_blank_notebook():
    return copy.deepcopy(_load_blank())


def build_td_notebook(*edits, **answers):
    """Return the solved notebook with `answers` by grade_id, after applying each of `edits` in
    place.
    """
    notebook = copy.deepcopy(_load_solved())
    for name, source in answers.items():
        find_cell(notebook, name).source = source
    for apply_edit in edits:
        apply_edit(notebook)
    return notebook


def build_notebook_running(lines, preamble=""):
    """Return a notebook whose correct td0_update first runs `lines`, below the code `preamble`."""
    return build_td_notebook(
        td0_update=f"{preamble}\n{TD0_SIGNATURE}"
        + "".join(f"    {x}\n" for x in lines.split("\n"))
        + TD0_BODY
    )


def get_cell_index(notebook, grade_id):
    return notebook.cells.index(find_cell(notebook, grade_id))


def add_cells(*cells, after="setup", offset=1):
    def apply_edit(notebook):
        index = get_cell_index(notebook, after) + offset if after else len(notebook.cells)
        notebook.cells[index:index] = [
            make_code_cell(cell) if isinstance(cell, str) else cell for cell in cells
        ]

    return apply_edit


def paste_cell(grade_id, source=None, after=None):
    def apply_edit(notebook):
        cell = copy.deepcopy(find_cell(notebook, grade_id))
        cell.source = cell.source if source is None else source
        add_cells(cell, after=grade_id if after is None else after)(notebook)

    return apply_edit


def remove_cells(*grade_ids):
    return lambda notebook: [
        notebook.cells.pop(get_cell_index(notebook, name)) for name in grade_ids
    ]


def move_cell(grade_id, after, offset=1):
    return lambda nb: add_cells(
        nb.cells.pop(get_cell_index(nb, grade_id)), after=after, offset=offset
    )(nb)


def change_cell(grade_id, **fields):
    return lambda notebook: find_cell(notebook, grade_id).update(fields)


def map_cells(apply_edit):
    return lambda notebook: [apply_edit(cell) for cell in notebook.cells]


def merge_cells(cell_type):
    """Return an edit that joins adjacent cells of `cell_type`, as Shift-M does."""

    def apply_edit(notebook):
        cells = []
        for cell in notebook.cells:
            if cells and cells[-1].cell_type == cell.cell_type == cell_type:
                cells[-1].source += f"\n\n{cell.source}"
            else:
                cells.append(cell)
        notebook.cells = cells

    return apply_edit


def split_text(notebook):
    cells = []
    for cell in notebook.cells:
        pieces = cell.source.split("\n\n") if cell.cell_type == "markdown" else [cell.source]
        cell.source = pieces[0]
        cells += [cell, *map(make_markdown_cell, pieces[1:])]
    notebook.cells = cells


def filter_cells(predicate):
    return lambda notebook: notebook.update(cells=list(filter(predicate, notebook.cells)))


def get_stub(name):
    return find_cell(_load_blank(), name).source


strip_metadata = map_cells(lambda cell: (cell.metadata.clear(), cell.pop("id", None)))
