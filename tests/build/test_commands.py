import json
import re
import shutil
import urllib.request
from pathlib import Path

import nbformat
import pytest

from tdbook._core.fingerprints import LIBRARY
from tdbook.build.cell_outputs import has_notebook
from tdbook.build.sources import Page

ONE, TWO = "chapters/01-one.qmd", "chapters/02-two.qmd"


def test_nothing_changed_runs_nothing(book):
    assert book.run("build") == "The book is at _book/index.html\n"
    assert "Passed: 1 claim. 2 numbers" in book.run("check")
    assert "The mean is 2.00" in book.page("01-one")


def test_a_prose_edit_renders_one_page_and_runs_nothing(book):
    book.edit(ONE, "The mean is", "The average is")
    output = book.run("build")
    assert "Running" not in output and f"Rendering html: {ONE}\n" in output
    assert "The average is 2.00" in book.page("01-one") and "02-two.html" in book.page("01-one")


def test_a_helpers_helper_reruns_its_page_and_the_book_renders_despite_drift(book):
    before = book.snapshot("data", "figures")
    book.edit("inner.py", "1", "10")
    output = book.run("build")
    assert "Running 01\n" in output and "Drift: 1" in output
    assert "The mean is 5.00" in book.page("01-one")
    assert "01: one.mean drifted: old 2, new 5, tolerance 0.0577" in book.run("check", fails=True)
    assert book.snapshot("data", "figures") == before
    book.run("check", "--section", "2")
    assert "old 2, new 5" in book.run("accept")
    book.run("check")


def test_a_data_file_or_the_library_makes_a_page_stale(book, tmp_path):
    book.edit("data/input.txt", "2", "3")
    assert "Running 02\n" in book.run("build")
    copy = shutil.copytree(LIBRARY, tmp_path / "library/tdbook")
    (copy / "stats.py").write_text(
        (copy / "stats.py").read_text().replace("(array.mean(axis=0),", "(7 + array.mean(axis=0),")
    )
    assert "one.mean drifted: old 2, new 9" in book.run(
        "check", fails=True, PYTHONPATH=str(copy.parent)
    )


def test_new_missing_nan_false_and_unguarded_results_all_fail(book):
    book.edit(ONE, "[outer.value(), 2, 3]", '[float("nan"), 2, 3]')
    book.edit(ONE, "6], 1.0)", "6], 9.0)\nprint(0.5)")
    book.edit(TWO, '_ = ledger.exact("two.read"', '_ = ledger.exact("two.renamed"')
    output, before = book.run("check", fails=True), book.snapshot("data")
    for problem in [
        "one.mean is NaN",
        "one.large is false",
        "01: output is new (#)",
        "two.renamed is new",
        "two.read is missing",
    ]:
        assert problem in output
    assert "nothing was accepted" in book.run("accept", fails=True)
    assert book.snapshot("data") == before


def test_accept_needs_a_significant_claim_and_the_books_own_settings(book):
    book.edit(ONE, "6], 1.0)", "6], 5.9)")
    book.run("check")
    assert "not significant" in book.run("accept", fails=True)
    assert "draft" in book.run("accept", fails=True, TDBOOK_DRAFT="1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[outer.value(), 2", "[outer.missing(), 2", ":7: the cell failed with AttributeError"),
        ('ledger["one.mean"].to', 'ledger["one.man"].to', ":11: .*did you mean 'one.mean'"),
        ('ledger["one.mean"].to(2)', "unknown_name", ":11: cannot evaluate `unknown_name`"),
        ("@sec-two", "@sec-three", ":11: unknown cross reference @sec-three"),
        ("@book", "@nobody", ":11: unknown citation @nobody"),
        ("1.0)\n```", "1.0)\n", ":3: a cell opens"),
        ("The mean", "::: {.callout-note}\nThe mean", ":11: this ::: is never closed"),
        ("@sec-two", "[two](03-three.qmd)", ":11: the book has no .*03-three.qmd"),
        ("import outer", "import os; os._exit(1)", ":4: the kernel died"),
    ],
)
def test_a_fault_names_its_place_and_leaves_the_last_book(book, old, new, message):
    before = book.snapshot("_book")
    book.edit(ONE, old, new)
    assert re.search(ONE + message, book.run("build", fails=True))
    assert book.snapshot("_book") == before


@pytest.mark.parametrize("typed", ["2.00", "9", "12%", "twelve", '`{python} "2.00"`'])
def test_a_number_typed_in_place_of_an_inline_value_fails(book, typed):
    book.edit(ONE, '`{python} ledger["one.mean"].to(2)`', typed)
    assert "01: the prose quotes one.mean.to(2) 0 times, not 1" in book.run("check", fails=True)


def test_an_inline_value_that_shows_another_number_fails(book):
    first, second = '`{python} ledger["one.mean"].to(2)`', "`{python} ledger['one.mean'].value`"
    book.edit(ONE, first, f"{first} or {second}")
    book.run("accept")
    book.edit(ONE, '["one.mean"].to(2)', "[ 'one.mean' ].to( 2 )")
    book.run("check")
    book.edit(ONE, "[ 'one.mean' ].to( 2 )", '["one.mean"].runs')
    assert "quotes one.mean.runs 1 time, not 0" in book.run("check", fails=True)
    book.edit(ONE, f'`{{python}} ledger["one.mean"].runs` or {second}', f"{second} or {first}")
    assert "in another order" in book.run("check", fails=True)


def test_a_download_is_withheld_if_a_hidden_cell_may_change_what_follows(tmp_path):
    for hidden, offered in [("xs.append(9)", False), ("xs = []", False), ("print(xs)", True)]:
        cells = f"```{{python}}\nxs = [1]\n```\n\n```{{python}}\n#| echo: false\n{hidden}\n```\n"
        (tmp_path / "a.qmd").write_text(cells)
        assert has_notebook(Page(tmp_path, "a.qmd")) == offered


def test_a_claim_whose_sign_flips_fails_however_slightly(book):
    book.edit(ONE, "6], 1.0)", "6], 6.01)")
    assert "one.large is false" in book.run("check", fails=True)


def test_accept_refuses_a_trained_claim_that_a_repeat_might_flip(book):
    book.edit(ONE, "import ledger", "import ledger, trained")
    book.edit(ONE, 'ledger.claim("one.large", [5, 6, 7, 6], 1', 'trained.claim("c", [5, 7] * 8, 5')
    assert "c has too little margin" in book.run("accept", fails=True)
    book.edit(ONE, "* 8", "* 32")
    book.run("accept")


def test_committed_figures_must_be_the_books(book):
    drawing = "from tdbook import book, plot\nax = plot.subplots()[1]\nax.plot([1, 2])\n"
    drawing += "book.show(ax, 'f')"
    book.edit(ONE, "import outer", f"#| fig-alt: A line.\n{drawing}\nimport outer")
    book.run("accept")
    figure = book.root / "figures/01-f.svg"
    figure.write_bytes(figure.read_bytes().replace(b"\n", b"\r\n"))
    book.run("check")
    figure.write_text("junk")
    assert "figures/01-f.svg no longer matches the book" in book.run("check", fails=True)
    figure.rename(book.root / "figures/01-g.svg")
    output = book.run("check", fails=True)
    assert "01-f.svg has been deleted" in output and "01-g.svg is no figure" in output
    book.run("accept")
    assert list(book.snapshot("figures")) == [figure]


def test_a_baseline_from_the_first_release_opens_and_asks_for_one_accept(book):
    shutil.rmtree(book.root / "data/baseline")
    shutil.copytree(Path(__file__).with_name("first_baseline"), book.root / "data/baseline")
    (_, advice) = book.run("check", fails=True).strip().split("\n")
    assert "Run `make accept` once" in advice
    book.edit("data/input.txt", "2", "3")
    assert "two.read drifted: old 2, new 3" in book.run("check", fails=True)
    book.run("accept")
    book.run("check")


def test_a_new_number_reaches_the_other_pages(book):
    book.edit(ONE, "See @sec-two.", "See @eq-two.")
    book.edit(TWO, "Deux", "$$ 2 $$ {#eq-two}\n\nDeux")
    book.run("build")
    assert "<span>2.1</span>" in book.page("01-one")
    book.edit(TWO, "$$ 2", "$$ 1 $$ {#eq-first}\n\n$$ 2")
    book.run("build")
    assert "<span>2.2</span>" in book.page("01-one")


def test_a_dropped_section_leaves_a_book_that_builds_and_checks(book):
    book.edit(ONE, "See @sec-two.", "See @sec-two, [there](02-two.qmd).")
    book.edit("_quarto.yml", ", chapters/02-two.qmd", "")
    book.run("build")
    book.run("check")
    assert "“Two” (not in this edition)" in book.page("01-one")
    assert not list(book.root.glob("_book/chapters/02-two*"))


def test_a_draft_is_marked_and_keeps_the_real_results(book):
    book.run("build", TDBOOK_DRAFT="1")
    assert "claims are unchecked" in book.page("01-one")
    assert "Running" not in book.run("check")


def test_a_build_at_another_scale_reports_false_claims_but_no_drift(book):
    book.edit("inner.py", "1", "10")
    book.edit(ONE, "6], 1.0)", "6], 9.0)")
    output = book.run("build", TDBOOK_SCALE="2")
    assert "one.large is false" in output and "drift" not in output.lower()


def test_long_seeds_do_not_share_results(book):
    for seed in ("20270101", "20270102"):
        assert "Running 02" in book.run("check", "--section", "02", TDBOOK_SEED=seed)


def test_the_course_file_sets_the_title_and_the_colab_link(book):
    assert "colab" not in book.page("01-one")
    course = 'Title = "RL <b>101</b>"\r\nrepository = "https://github.com/owner/repo.git"\r\n'
    (book.root / "course.toml").write_text(course, encoding="utf-8-sig")
    book.run("build")
    assert "RL &lt;b&gt;101" in book.page("01-one") and "<b>101" not in book.page("01-one")
    assert "github/owner/repo/blob/gh-pages/notebooks/01-one.ipynb" in book.page("01-one")
    notebook = json.loads((book.root / "_book/notebooks/01-one.ipynb").read_bytes())
    nbformat.validate(notebook)
    title, install, _, prose = ("".join(cell["source"]) for cell in notebook["cells"])
    assert title.endswith(" One") and "git+https://github.com/owner/repo" in install
    assert prose == "The mean is 2.00, as Committee (2000) says. See Chapter 2."


def test_without_quarto_check_works_and_build_says_how_to_get_it(book):
    book.edit("data/input.txt", "2", "2.0")
    assert "Running 01, 02" in book.run("check", PATH="")
    assert "quarto.org" in book.run("build", fails=True, PATH="")


def test_preview_rebuilds_on_save_and_leaves_the_finished_book_alone(book):
    before = book.snapshot("_book")
    preview = book.start("preview", "--port", "0")
    addresses = (match[0] for line in preview.stdout if (match := re.search(r"http://\S+", line)))
    try:
        next(addresses)
        book.edit(ONE, "The mean is", "The average is")
        with urllib.request.urlopen(next(addresses) + "chapters/01-one.html") as response:
            page = response.read().decode()
    finally:
        preview.kill()
    assert "The average is" in page and "location.reload()" in page
    assert book.snapshot("_book") == before
