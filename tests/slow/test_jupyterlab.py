"""A student's path through real JupyterLab."""

import re

import pytest
from lab import start_jupyterlab
from lesson_files import LESSONS, build_solved_notebook, load_notebook, save_notebook
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

RULE = """def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):
    target = {}
    Q[s, a] += alpha * (target - Q[s, a])"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for lesson in LESSONS:
        save_notebook(
            build_solved_notebook(lesson), home / "my lessons" / "solved" / f"{lesson}.ipynb"
        )
    with start_jupyterlab(home / "my lessons", home) as started:
        started.directory = home / "my lessons"
        yield started
    assert [
        url for url in started.requests if not url.startswith((started.address, "data:", "blob:"))
    ] == []


def get_output(cell):
    return cell.locator(".jp-OutputArea")


def test_a_wrong_update_is_diagnosed_fixed_and_drawn(lab, tmp_path):
    lab.open("05_td/td.ipynb")
    expect(lab.page.get_by_text("Create Assignment")).to_have_count(0)
    lab.run("import rlcourse")
    lab.run("def q_learning_update")
    expect(get_output(lab.run("rl.check(q_learning_update)"))).to_have_text(
        "○ q_learning_update is not written yet. For help: rl.hint(q_learning_update)"
    )
    expect(get_output(lab.run("optimal route with"))).to_contain_text(
        "○ This needs q_learning_update"
    )

    lab.run("def q_learning_update", new_source=RULE.format("r + gamma * Q[s_next].max()"))
    diagnosis = get_output(lab.run("rl.check(q_learning_update)"))
    expect(diagnosis).to_contain_text("Likely cause: it bootstraps from the terminal state.")
    expect(diagnosis).not_to_contain_text("Traceback")

    lab.run(
        "def q_learning_update",
        new_source=RULE.format("r if done else r + gamma * Q[s_next].max()"),
    )
    expect(get_output(lab.run("rl.check(q_learning_update)"))).to_contain_text("✓")
    figure = get_output(lab.run("optimal route with")).locator("img")
    expect(figure).to_have_attribute("alt", re.compile("Sarsa averages -27 and Q-learning -5[01]"))
    assert figure.evaluate("image => image.naturalWidth") > 500

    # The figure comes from the student's code: another target, another curve.
    lab.run(
        "def q_learning_update",
        new_source=RULE.format("r + 0.1 * Q[s_next].mean() + 0.9 * Q[s_next].max()"),
    )
    figure = get_output(lab.run("optimal route with")).locator("img")
    expect(figure).to_have_attribute("alt", re.compile("fails its check.*Q-learning -2[01]"))
    figure.screenshot(path=tmp_path / "marked.png")


def test_an_infinite_loop_in_a_widget_times_out_with_a_message(lab):
    lab.open("04_monte_carlo/monte_carlo.ipynb")
    lab.run("import rlcourse")
    endless = "def first_visit_update(V, N, states, rewards, gamma):\n    while True: pass"
    lab.run("def first_visit_update", new_source=endless)
    lab.run("def every_visit_update")
    lab.page.set_default_timeout(90_000)
    message = get_output(lab.run("rl.widgets.mc.visits"))
    expect(message).to_contain_text("✗ first_visit_update did not return within 10 s.")
    expect(message).to_contain_text("run rl.check(first_visit_update)")
    expect(message).not_to_contain_text("Traceback")


@pytest.mark.parametrize("command", ["runmenu:run-all", "runmenu:restart-and-run-all"])
def test_run_all_on_a_blank_lesson_ends_at_the_first_exercise(lab, tmp_path, command):
    lab.open("06_nstep_lambda/nstep_lambda.ipynb")
    lab.page.get_by_role("menuitem", name="Run", exact=True).click()
    lab.page.locator(f".lm-Menu-item[data-command='{command}']").click()
    if command == "runmenu:restart-and-run-all":
        lab.page.locator(".jp-Dialog .jp-mod-accept").click()
    message = lab.page.locator(".jp-Cell.jp-mod-active .jp-OutputArea")
    expect(message).to_contain_text("○ n_step_return is not written yet.")
    expect(message).to_be_in_viewport()
    lab.page.screenshot(path=tmp_path / "stopped.png")


def test_the_last_cells_links_lead_to_the_exercises(lab):
    lab.open("06_nstep_lambda/nstep_lambda.ipynb")
    advice = lab.page.locator(".jp-RenderedMarkdown p", has_text="stop before the end?")
    for name in ("n_step_return", "watkins_q_update"):
        lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(Infinity)")
        advice.get_by_role("link", name=name, exact=True).click()
        expect(lab.page.locator(".jp-CodeCell", has_text=f"def {name}")).to_be_in_viewport()


def test_the_playback_buttons_are_labelled_and_work(lab, tmp_path):
    lab.open("solved/05_td.ipynb")
    for source in ("import rlcourse", "def constant_alpha_mc_update", "def td0_update"):
        lab.run(source)
    area = get_output(lab.run("rl.widgets.td.walk_steps"))
    expect(area.locator("button:visible")).to_have_text(["Back", "Next", "Play", "Stop"])
    step = area.locator(".widget-readout").first
    area.get_by_role("button", name="Play").click()
    expect(step).to_have_text(re.compile("[3-9]"))
    area.get_by_role("button", name="Pause").click()
    area.screenshot(path=tmp_path / "playback.png")
    area.get_by_role("button", name="Play").click()
    area.get_by_role("button", name="Stop").click()
    expect(area.get_by_role("button", name="Play")).to_be_visible()
    expect(step).to_have_text("0")


@pytest.mark.parametrize("directory", [None, "05_td"])
def test_the_printed_commands_work_in_a_new_terminal(lab, tmp_path, directory):
    lab.open("00_welcome/welcome.ipynb")
    arguments = {"cwd": directory} if directory else {}
    lab.page.evaluate(
        "async a => { await jupyterapp.commands.execute('terminal:create-new', a) }", arguments
    )
    log = tmp_path / "terminal.log"
    commands = "pwd; rlcourse check 01_bandits/bandits.ipynb; rlcourse check dp.ipynb; echo END"
    lab.page.evaluate(
        """text => jupyterapp.shell.currentWidget.content.session.send(
            {type: "stdin", content: [text]})""",
        f"({commands}) > '{log}' 2>&1\r",
    )
    for _ in range(600):
        if log.exists() and (text := log.read_text("utf-8")).endswith("END\n"):
            break
        lab.page.wait_for_timeout(100)
    assert text.splitlines()[0] == str(lab.directory / (directory or ""))
    assert "bandits.ipynb (01_bandits)" in text
    assert "dp.ipynb (03_dp)" in text


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_control_of_every_widget_redraws_its_figure(lab, lesson):
    lab.open(f"solved/{lesson}.ipynb")
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    last = [cell.source for cell in load_notebook(lesson).cells if cell.cell_type == "code"][-1]
    expect(lab.find_cell(last).locator(".jp-InputPrompt")).to_have_text(
        re.compile(r"\d"), timeout=180_000
    )
    for source in (c.source for c in load_notebook(lesson).cells if c.cell_type == "code"):
        if "rl.widgets." not in source:
            continue
        area = get_output(lab.find_cell(source))
        expect(area.locator("img")).to_be_visible()
        for button in area.get_by_role("button", name=re.compile("Next|Pull arm")).all():
            before = area.locator("img").get_attribute("src")
            button.click()
            expect(area.locator("img")).not_to_have_attribute("src", before)
        handles = area.locator(".noUi-handle").all()
        groups = area.locator(".widget-toggle-buttons").all()
        assert handles or groups
        for control in (*groups, *handles):
            before = area.locator("img").get_attribute("src")
            if control in groups:
                control.locator("button:not(.mod-active)").first.click()
            else:
                at_end = control.get_attribute("aria-valuenow") == control.get_attribute(
                    "aria-valuemax"
                )
                control.press("Home" if at_end else "End")
            expect(area.locator("img")).not_to_have_attribute("src", before)
    expect(
        lab.page.locator("mjx-merror, [data-mime-type='application/vnd.jupyter.stderr']")
    ).to_have_count(0)


def test_a_learner_finds_the_first_difference_fixes_the_rule_and_sees_progress(lab, tmp_path):
    (lab.directory / "progress.json").unlink(missing_ok=True)  # the other tests pass every check
    lab.open("05_td/td.ipynb")
    lab.run("import rlcourse as rl")
    head = "def td_lambda_update(V, e, s, r, s_next, done, alpha, gamma, lam):\n"
    body = (
        "    e *= gamma * lam\n    e[s] += 1\n    V += alpha * (r + gamma * V[s_next] - V[s]) * e"
    )
    cell = lab.run("def td0_update", new_source=f"{head}{body}\nrl.step_through(td_lambda_update)")
    expect(cell.get_by_text("The episode ends.")).to_be_visible()
    expect(cell.get_by_text("✗ expected V[")).to_be_visible()
    cell.screenshot(path=tmp_path / "step.png")
    cell.get_by_role("button", name="Back").click()
    expect(cell.get_by_text("The two agree after this step.")).to_be_visible()
    cell.get_by_role("button", name="First difference").click()
    expect(cell.get_by_text("✗ expected V[")).to_be_visible()

    fixed_source = f"{head}{body.replace('V[s_next]', 'V[s_next] * (not done)')}"
    display_code = "rl.check(td_lambda_update)\ndisplay(rl.solution(td_lambda_update))\nrl.status()"
    cell = lab.run("def td_lambda_update", new_source=f"{fixed_source}\n{display_code}")
    expect(cell.get_by_text("1 of 10 passed")).to_be_visible()
    expect(cell.locator("mjx-container").first).to_be_visible()
    cell.screenshot(path=tmp_path / "status.png")
