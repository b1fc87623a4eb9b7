"""Build the site, and read it in Chromium from file://, with no network."""

import re
from urllib.parse import quote, unquote, urldefrag, urljoin

import jupytext
import nbformat
import pytest
from bs4 import BeautifulSoup
from lab import open_browser_page
from lesson_files import ROOT
from playwright.sync_api import expect

import rlcourse as rl
import rlcourse.authoring
from autograder.release.editions import build_source_notebook
from website import SiteError, api, execution, outputs
from website.build import build_site

pytestmark = pytest.mark.slow

SOURCES = sorted(ROOT.glob("solutions/*/*.md"))
each_lesson = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)

# What is left on the page of its formulas, once MathJax has finished.
FORMULAS = r"""async () => {
    await window.MathJax?.startup.promise;
    const formulas = [...document.querySelectorAll(".math")];
    const prose = document.body.cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, mjx-container").forEach(e => e.remove());
    return {
        count: formulas.length,
        faults: [
            ...formulas.filter(e => !e.querySelector("mjx-container svg")).map(e => e.textContent),
            ...[...document.querySelectorAll("[data-mjx-error]")].map(e => e.dataset.mjxError),
            ...(prose.textContent.match(/.{0,20}(\$|\\[a-zA-Z(\[]).{0,20}/g) ?? []),
        ],
    };
}"""

SMALL = r"""---
kernelspec: {name: python3, display_name: Python 3, language: python}
---

# A small lesson

See [the guide](../../docs/guide.md#a-part).

```{code-cell} ipython3
:nbgrader: {grade_id: double, solution: true}

def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION
```

```{code-cell} ipython3
:tags: [skip-execution]

print("<b>", double(21), "</b>")
```

```{code-cell} ipython3
from IPython.display import HTML, Markdown

display(HTML('<a href="../../README.md">the front page</a>'), Markdown("$y$"))
```

<details><summary>It is $\gamma^2$</summary>✓ Since $a < b_1$, and V* is not Q*.</details>
<details><summary>It is 0</summary>✗ No.</details>
"""


def create_small_course(root, lesson=SMALL):
    files = {
        "README.md": "# Small\n\nA course.\n\n[Lesson](notebooks/09_small/small.ipynb)\n",
        "docs/guide.md": "# Guide\n\n## A part\n\n[Home](../README.md)\n",
        "solutions/09_small/small.md": lesson,
        "notebooks/09_small/small.ipynb": "{}",
        "rlcourse/lessons/small/explanations.md": (
            "# Worked\n\n## other\n\nElsewhere.\n\n## double\n\nAdd $x$ to itself:\n\n$$x + x$$\n"
        ),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root / "solutions" / "09_small" / "small.md"


def get_lesson_page(site, source):
    return site / "lessons" / source.parent.name / f"{source.stem}.html"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site") / "my site é"
    build_site(ROOT, directory, ROOT / ".site-cache")
    return directory


@pytest.fixture(scope="module")
def parsed(site):
    return {file: BeautifulSoup(file.read_bytes(), "html.parser") for file in site.rglob("*.html")}


@pytest.fixture
def page():
    """A phone with no network, on which no request and no script may fail."""
    with open_browser_page() as page:
        errors = []
        page.context.set_offline(True)
        page.set_viewport_size({"width": 375, "height": 800})
        page.on("requestfailed", lambda request: errors.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
        assert not errors


def test_every_internal_link_and_anchor_resolves(site, parsed):
    anchors = {
        file.as_uri(): {"", *(e["id"] for e in s.select("[id]"))} for file, s in parsed.items()
    }
    files = {unquote(file.as_uri()) for file in site.rglob("*")}
    for file, soup in parsed.items():
        for element in soup.select("[href], [src]"):
            link = urljoin(file.as_uri(), element.get("href", element.get("src")))
            if link.startswith("https:" if element.name == "a" else "data:"):
                continue
            target, anchor = urldefrag(link)
            assert unquote(target).partition("?")[0] in files, (file.name, link)
            assert unquote(anchor) in anchors.get(target, {""}), (file.name, link)


def test_every_page_renders_its_formulas_starts_folded_and_fits_a_phone(parsed, page):
    for file in parsed:
        page.goto(file.as_uri())
        formulas = page.evaluate(FORMULAS)
        assert not formulas["faults"], file.name
        assert formulas["count"] or not re.search(r"lessons/0[0-6]", file.as_posix())
        assert page.locator("details[open]").count() == 0, file.name
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, file.name


@pytest.mark.parametrize(
    ("words", "target"),
    [
        ("maximization bias", "lessons/05_td/td.html"),
        ("value_iteration", "api/rlcourse.dp.html#rlcourse.dp.value_iteration"),
        ("sandbox", "guides/grading.html"),
    ],
)
def test_search_finds(site, page, words, target):
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto((site / "index.html").as_uri())
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    expect(page.locator(f"#search-results a[href^='{target}']").first).to_be_visible()


@pytest.mark.parametrize(
    ("words", "target"),
    [
        ("importance sampling", "lessons/04_monte_carlo/"),
        ("Eligibility trace", "lessons/06_nstep_lambda/"),
        ("exploring starts", "lessons/04_monte_carlo/|api/rlcourse.mc"),
        ("rl.td.q_learning", "api/rlcourse.td.html#rlcourse.td.q_learning$"),
    ],
)
def test_search_ranks_the_subject_first_and_quotes_it(site, page, words, target):
    page.goto(f"{(site / 'search.html').as_uri()}?q={quote(words)}")
    results = page.locator("#search-results li")
    expect(results.first.locator("a")).to_have_attribute("href", re.compile(f"^({target})"))
    expect(results.locator("p mark").first).to_be_visible()
    assert all(results.locator("p").all_inner_texts()[:3])
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_search_omits_answers_and_other_words_of_the_same_stem(site, page):
    page.goto(f"{(site / 'search.html').as_uri()}?q=importance")
    assert {text.lower() for text in page.locator("mark").all_inner_texts()} == {"importance"}
    assert not any(
        "Rubric" in e["prose"] for e in page.evaluate("SEARCH_ENTRIES") if "lessons/" in e["url"]
    )
    page.get_by_label("Words to find").fill("<b>(zzz")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("No section has all of these words.")


def test_a_formula_says_that_it_scrolls_only_while_it_is_too_wide(site, page):
    def count_labels(width):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            """() => [...document.querySelectorAll(".math-wrapper")].every(block =>
                getComputedStyle(block, "::before").content.includes("Scroll")
                    == block.scrollWidth > block.clientWidth + 2)"""
        )
        return page.locator(".math-wrapper.scrolls").count()

    page.goto(get_lesson_page(site, SOURCES[2]).as_uri())
    page.evaluate(FORMULAS)
    assert count_labels(375) > count_labels(1400)


def test_the_playgrounds_static_images_show_progress_and_fill_a_mobile_viewport(site, page):
    page.goto(get_lesson_page(site, SOURCES[7]).as_uri())
    stills = page.locator(".result")
    assert stills.count() >= 8
    assert not re.search(r"\b0 steps|take a step|Hover", " ".join(stills.all_inner_texts()))
    assert all(image.bounding_box()["width"] > 290 for image in stills.locator("img").all())


@each_lesson
def test_a_lesson_shows_stubs_and_folds_answers(site, parsed, source):
    article = parsed[get_lesson_page(site, source)].article
    handout = ROOT / "notebooks" / source.parent.name / f"{source.stem}.ipynb"
    download = get_lesson_page(site, source).parent / article.select_one("a.download")["href"]
    assert download.read_bytes() == handout.read_bytes()
    assert not re.search(
        r"### [A-Z]|(BEGIN|END) (SOL|HID)|Compiling:|(Running|Sweeping:) +\d+%", article.text
    )
    assert not re.search(r'rl\.check\(\w+, "\w+", seed=', article.text)

    cells = zip(build_source_notebook(source).cells, nbformat.read(handout, 4).cells, strict=True)
    answers = [pair for pair in cells if pair[0].metadata.get("nbgrader", {}).get("solution")]
    for fold, (answer, stub) in zip(article.select(".solution"), answers, strict=True):
        if answer.cell_type == "code":
            assert fold.find_previous_sibling().text.strip() == stub.source
            lines = [line for line in answer.source.splitlines() if "SOLUTION" not in line]
            assert fold.details.pre.text.splitlines() == lines
        else:
            assert "Rubric" in fold.details.text
    assert len(article.select(".choice details")) == source.read_text("utf-8").count("<details>")


@each_lesson
def test_each_figure_and_widget_appears_once_with_its_text_alternative(site, parsed, source):
    code = [cell.source for cell in jupytext.read(source).cells if cell.cell_type == "code"]
    drawn = sum(len(re.findall(r"rl\.plots\.show\(|^rl\.widgets\.", text, re.M)) for text in code)
    pictures = parsed[get_lesson_page(site, source)].select("article img")
    assert len(pictures) >= drawn > 0
    figures = [picture for picture in pictures if picture.find_parent("figure")]
    assert len({figure["alt"] for figure in figures}) == len(figures)
    assert all(
        picture.find_parent(class_="result") for picture in pictures if picture not in figures
    )
    assert all(len(picture["alt"].split()) > 3 for picture in pictures)


def test_the_reference_has_every_public_name(parsed):
    anchors = {element["id"] for soup in parsed.values() for element in soup.select("[id]")}
    assert not any("~rlcourse" in soup.text for soup in parsed.values())
    pending = [("rlcourse", rl), ("rlcourse.authoring", rlcourse.authoring)]
    for name, value in pending:
        assert name in anchors or f"module-{name}" in anchors
        pending += [(f"{name}.{n}", getattr(value, n)) for n in getattr(value, "__all__", ())]


def test_the_reference_picks_up_a_new_name(monkeypatch):
    monkeypatch.setattr(rl, "__all__", [*rl.__all__, "newcomer"])
    monkeypatch.setitem(vars(rl), "newcomer", rl.td.td0_update)
    assert "{py:function} newcomer(V, s, r, s_next," in api.render_pages()["api/rlcourse.md"]


def test_a_new_lesson_unfolds_its_reasoning_and_its_choices(tmp_path, page):
    source = create_small_course(tmp_path / "a course é")
    build_site(tmp_path / "a course é", tmp_path / "site", tmp_path / "cache")
    page.goto(get_lesson_page(tmp_path / "site", source).as_uri())
    assert page.evaluate(FORMULAS) == {"count": 5, "faults": []}
    expect(page.locator(".printed")).to_contain_text("<b> 42 </b>")
    expect(page.get_by_text("Elsewhere")).to_have_count(0)
    for fold, text in [(".solution", "to itself"), (".right", "V* is not Q*")]:
        inside = page.locator(fold).get_by_text(text)
        expect(inside).to_be_hidden()
        page.locator(f"{fold} summary").click()
        expect(inside.locator("mjx-container > svg")).to_be_visible()
    expect(page.get_by_role("link", name="the front")).to_have_attribute("href", "../../index.html")
    page.get_by_role("link", name="the guide").click()
    assert page.url.endswith("guides/guide.html#a-part")


def test_a_misspelt_formula_would_be_noticed(site, page):
    page.goto(get_lesson_page(site, SOURCES[0]).as_uri())
    page.evaluate(FORMULAS)
    page.evaluate(r"() => { document.body.append(MathJax.tex2svg('\\gama')) }")
    assert r"Undefined control sequence \gama" in page.evaluate(FORMULAS)["faults"]


def test_a_broken_link_stops_the_build(tmp_path):
    create_small_course(tmp_path, "# Small\n\n[gone](../08_gone/gone.ipynb)\n")
    with pytest.raises(SiteError, match=r"small\.md.*08_gone"):
        build_site(tmp_path, tmp_path / "site", tmp_path / "cache")
    assert not (tmp_path / "site").exists()


def test_a_lesson_runs_again_only_when_its_code_changes(tmp_path, capsys):
    def run_lesson(lesson):
        notebook = execution.load_executed_notebook(
            create_small_course(tmp_path, lesson), tmp_path / "cache"
        )
        return "Running" in capsys.readouterr().out, notebook.cells[2].outputs[0].text.split()[1]

    assert run_lesson(SMALL) == (True, "42")
    assert run_lesson(SMALL.replace("See", "Read")) == (False, "42")
    assert run_lesson(SMALL.replace("21", "4")) == (True, "8")
    with pytest.raises(SiteError, match=r"(?s)small\.md did not run.*ZeroDivisionError"):
        run_lesson(SMALL.replace("21", "1 / 0"))


def test_progress_bars_and_the_compilers_note_are_left_out():
    bar = "\rRunning  45% |####      | 00:02 left"
    printed = ["before\n", bar, "Compiling: once.\n", "\n", bar, "\x1b[A", "\r     \r", "after\n"]
    streams = [nbformat.v4.new_output("stream", text=text) for text in printed]
    (text,) = outputs.render_outputs(nbformat.v4.new_code_cell(outputs=streams), ROOT, {})
    assert "\n\nbefore\nafter\n~" in text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"image/png": "", "text/plain": "<Figure size 640x480>"}, "no text alternative"),
        ({outputs.WIDGET_MIME_TYPE: {}, "text/plain": "VBox()"}, "no still picture"),
    ],
)
def test_an_output_without_a_static_or_text_alternative_is_rejected(data, cause):
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", data)])
    with pytest.raises(SiteError, match=cause):
        list(outputs.render_outputs(cell, ROOT, {}))
