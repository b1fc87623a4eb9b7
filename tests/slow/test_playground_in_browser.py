"""The playground notebook in real JupyterLab, with a real pointer."""

import re

import pytest
from lab import start_jupyterlab
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

FIRST = "playground = rl.widgets.Playground("
RULES = """def stuck(Q, s, a, r, s_next, done, alpha, gamma):
    while True: pass
def loud(V, s, r, s_next, done, alpha, gamma): raise ValueError("<b>bold</b>")
rl.widgets.Playground(stuck, loud)  # def wary"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with start_jupyterlab(home / "my lessons é", home) as started:
        started.page.set_viewport_size({"width": 1280, "height": 1100})
        started.open("07_playground/playground.ipynb")
        started.run("import rlcourse")
        yield started
    local = (started.address, "data:", "blob:")
    assert [url for url in started.requests if not url.startswith(local)] == []


def open_playground(lab, text, new_source=None):
    area = lab.run(text, new_source).locator(".jp-OutputArea")
    expect(area.locator("[data-rows]").first).to_be_visible()
    return area


def click_button(area, name):
    area.get_by_role("button", name=name, exact=True).click()


def select_option(area, label, option):
    area.get_by_label(label, exact=True).select_option(label=option)


def drag_pointer(area, *cells):
    box, rows, columns = area.evaluate(
        """area => {
            const grid = area.querySelector("[data-rows]");
            grid.scrollIntoView({block: "nearest"});
            return [grid.getBoundingClientRect(), +grid.dataset.rows, +grid.dataset.columns];
        }"""
    )
    for i, (row, column) in enumerate(cells):
        area.page.mouse.move(
            box["x"] + (column + 0.5) * box["width"] / columns,
            box["y"] + (row + 0.5) * box["height"] / rows,
        )
        if i == 0:
            area.page.mouse.down()
    area.page.mouse.up()


def expect_exact(area, value):
    expect(area.locator("[data-rows]").nth(1)).to_have_attribute(
        "aria-label", re.compile(f"value is {value}\\.$")
    )


def test_a_painted_world_is_solved_learnt_and_read_back(lab):
    area = open_playground(lab, FIRST)
    select_option(area, "Grid", "empty")
    expect(area.locator("[data-rows='6']")).to_have_count(2)
    area.locator(".widget-slider", has_text="γ").locator(".noUi-handle").press("End")
    expect_exact(area, 4)  # six steps at −1, and 10 for the goal
    drag_pointer(area, (5, 3), (0, 3))  # one jump of the pointer paints every cell on the way
    expect(area).to_contain_text("No episode can end")
    click_button(area, "floor")
    drag_pointer(area, (3, 3))
    expect_exact(area, 0)
    click_button(area, "goal")
    expect(area.get_by_label("pays")).to_have_value("10")
    area.get_by_label("pays").fill("20")
    area.get_by_label("pays").press("Enter")
    expect_exact(area, 10)

    click_button(area, "Step")
    expect(area).to_contain_text("Q(s,a) ← Q(s,a) + α δ = 0 + 0.5 × (−1) = −0.5")
    click_button(area, "Episode")
    expect(area).to_contain_text("Q-learning: 1 episode,")
    click_button(area, "× 100")
    expect(area).to_contain_text("Q-learning: 101 episodes,")
    click_button(area, "Reset")
    expect(area).to_contain_text("Q-learning: 0 episodes, 0 steps")

    code = "print(playground.drawing, rl.dp.solve(playground.mdp).V.max())"
    expect(lab.run("print(playground.drawing", code).locator(".jp-OutputArea")).to_have_text(
        "...#.... ...#.... ...#.... ........ ...#.... S..#...G goal=20 gamma=1 20.0"
    )


def test_two_algorithms_play_and_pause_and_fit_the_window(lab):
    area = open_playground(lab, FIRST)
    select_option(area, "Grid", "cliff")
    select_option(area, "Algorithm", "Sarsa(λ)")
    select_option(area, "versus", "Value iteration")
    select_option(area, "Show", "actions")
    expect(area.locator("[data-columns='12']")).to_have_count(4)
    click_button(area, "Play")
    expect(area).to_contain_text(re.compile(r"Sarsa\(λ\): \d+ episodes?, \d\d+ steps"))
    click_button(area, "Pause")
    expect(area.get_by_role("button", name="Play")).to_be_visible()
    paused = area.inner_text()
    lab.page.wait_for_timeout(400)
    assert area.inner_text() == paused
    assert area.locator("circle.trace").count() > 1
    expect(area.locator("circle.agent")).to_have_count(2)
    assert area.evaluate(
        """area => [...area.querySelectorAll(".jp-OutputArea-output, .widget-box")].every(
            box => box.scrollWidth <= box.clientWidth)"""
    )
    select_option(area, "Speed", "flat out")
    click_button(area, "Play")
    expect(area).to_contain_text(re.compile(r"Value iteration: 16 sweeps, \d+ steps, converged"))
    click_button(area, "Pause")


def test_a_painting_survives_a_preset_and_settings_are_shown_in_full(lab):
    area = open_playground(lab, FIRST)
    select_option(area, "Grid", "empty")
    expect(area.locator("[data-rows='6']")).to_have_count(2)
    drag_pointer(area, (5, 3), (0, 3))
    expect(area).to_contain_text("No goal can be reached")
    select_option(area, "Grid", "cliff")
    expect(area.locator("[data-columns='12']")).to_have_count(2)
    select_option(area, "Grid", "your own")
    expect(area).to_contain_text("No goal can be reached")

    readout = area.locator(".widget-slider", has_text="γ").locator(".widget-readout")
    readout.fill("0.999")
    readout.press("Enter")
    expect_exact(area, "−1000")
    expect(readout).to_have_text("0.999")

    seed = area.get_by_label("Seed")
    seed.fill("-1")
    seed.press("Enter")
    expect(area.get_by_role("alert")).to_contain_text("seed is -1")
    expect(seed).to_have_value("0")
    assert 0 < area.get_by_role("alert").bounding_box()["y"] - seed.bounding_box()["y"] < 60


def test_broken_rules_leave_the_widget_working(lab):
    area = open_playground(lab, "def wary", RULES)
    click_button(area, "Play")
    expect(area).to_contain_text("✗ stuck did not return within 2 s.")
    expect(area.get_by_role("button", name="Play")).to_be_visible()
    select_option(area, "Algorithm", "loud as TD(0)")
    click_button(area, "Step")
    expect(area).to_contain_text(re.compile("✗ loud raised ValueError on line 3 .*: <b>bold</b>"))
    select_option(area, "Algorithm", "Sarsa")
    click_button(area, "Episode")
    expect(area).to_contain_text("Sarsa: 1 episode,")
