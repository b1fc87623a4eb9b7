"""Mark a written answer in nbgrader's formgrader, in a real browser."""

import subprocess

import pytest
from grading import write_files
from lab import TOKEN, start_jupyterlab
from playwright.sync_api import expect
from td_notebooks import (
    WRONG_ANSWER,
    add_cells,
    build_td_notebook,
    make_markdown_cell,
    strip_metadata,
)

pytestmark = pytest.mark.slow

RAN = "window.studentRan = 1"
TRICKS = f"""
<script>{RAN}</script> <img src=x onerror="{RAN}"> <svg/onload="{RAN}">

[click](javascript:{RAN.replace(" ", "")}) [or this][r] ![x](x"onerror="{RAN})

[r]: javascript:{RAN.replace(" ", "")}
"""
SHOWN = (
    f"from IPython.display import HTML, Javascript\ndisplay(HTML('<script>{RAN}</script>'))\n"
    f"Javascript('{RAN}')"
)


def test_a_mark_entered_in_formgrader_survives_a_regrade(course, tmp_path):
    answer = "Sarsa is **careful** when $a<b$." + TRICKS
    notebook = build_td_notebook(
        add_cells(SHOWN, make_markdown_cell(TRICKS)),
        strip_metadata,
        td0_update=WRONG_ANSWER,
        explain_cliff=answer,
    )
    course.grade(write_files(tmp_path / "class", {"ada.ipynb": notebook, "ben.pdf": b"%PDF"}))
    command = ["autograder", "mark", "--course", course.root]
    with start_jupyterlab(course.root, tmp_path, command=command) as lab:
        page = lab.page
        page.route(lambda url: not url.startswith(lab.address), lambda route: route.abort())
        page.goto(f"{lab.address}/?token={TOKEN}")
        page.get_by_role("link", name="05_td").click()
        page.get_by_role("link", name="td", exact=True).click()
        expect(page.get_by_role("link", name="Submission #")).to_have_count(2)
        with course.gradebook() as gradebook:
            ada = gradebook.find_submission_notebook("td", "05_td", "ada").id
        page.goto(f"{lab.address}/formgrader/submissions/{ada}/")
        expect(page.locator("#check_sarsa_loop")).to_have_attribute("placeholder", "4")
        expect(page.locator("#check_td0_update")).to_have_attribute("placeholder", "0")
        expect(page.get_by_text("bootstraps from the terminal state")).to_be_visible()
        expect(page.locator("strong", has_text="careful")).to_be_visible()
        expect(page.get_by_text("names the policy that each method evaluates")).to_be_visible()
        assert page.evaluate("window.studentRan") is None
        assert page.locator(".rendered_html a[href^='javascript']").count() == 0
        for field, value in [("#explain_cliff", "2.5"), ("#explain_cliff-comment", "Good.")]:
            page.fill(field, value)
            with page.expect_response(lambda response: response.request.method == "PUT"):
                page.locator(field).blur()
        page.locator("#explain_cliff").scroll_into_view_if_needed()
        page.screenshot(path=tmp_path / "formgrader.png")

        write_files(tmp_path / "class", {"ada.ipynb": build_td_notebook(explain_cliff=answer)})
        course.grade(tmp_path / "class")
        page.reload()
        expect(page.locator("#check_td0_update")).to_have_attribute("placeholder", "2")
        expect(page.locator("#explain_cliff")).to_have_value("2.5")
        expect(page.locator("#explain_cliff-comment")).to_have_value("Good.")
    subprocess.run(["nbgrader", "generate_feedback", "05_td"], cwd=course.root, check=True)
    assert "Rubric" not in (course.root / "feedback/ada/05_td/td.html").read_text(encoding="utf-8")
    assert (course.export_rows()["ada"]["score"], course.export_rows()["ada"]["status"]) == (
        "17.5",
        "needs marking",
    )
