import json
import subprocess
from pathlib import Path

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

from tdbook.build.errors import BuildError
from tdbook.classroom import handouts
from tdbook.classroom.assignment import read_all
from tdbook.classroom.running.supervision import Limits

ROOT = Path(__file__).parents[2]
ASSIGNMENTS = read_all(ROOT, seed=0)


@pytest.mark.parametrize("assignment", ASSIGNMENTS, ids=lambda a: a.name)
def test_the_solution_runs_and_earns_everything_and_the_handout_nothing(
    graded, monkeypatch, assignment
):
    monkeypatch.delenv("MPLBACKEND")  # so that the kernel draws as a student's does
    files = {
        f"{solved}.ipynb": handouts.notebook(assignment, 0, solved) for solved in (True, False)
    }
    rows = graded(files)
    assert (rows["True"]["total"], rows["False"]["total"]) == (rows["True"]["out_of"], "0")
    assert rows["True"]["notes"] == ""
    for written in assignment.written.values():
        assert (rows["True"][written.name].split(), rows["False"][written.name]) == (
            written.model.split(),
            "",
        )
    notebook = NotebookClient(
        nbformat.reads(files["True.ipynb"], 4), timeout=300, coalesce_streams=True
    ).execute()
    printed = [cell.outputs[0].text for cell in notebook.cells if cell.source.startswith("check(")]
    for cell in (
        c for c in notebook.cells if c.cell_type == "code" and "plot.subplots" in c.source
    ):
        assert any("image/png" in output.get("data", {}) for output in cell.outputs)
    assert len(printed) >= 3 and all(text.endswith("passed.\n") for text in printed)


RATIO = "    return np.prod(target / behaviour)"


def test_a_fault_costs_only_its_own_question(graded, solution, course):
    faults = {
        "timed out": "    while True:\n        pass",
        "syntax error": "    return (",
        "crashed": "    import os\n    os._exit(3)",
        "out of memory": "    hoard = []\n    while True:\n        hoard.append(np.ones(10**7))",
        "error": "    exit()",
        "wrong": "    from tdbook import exact\n    exact.greedy(target)\n" + RATIO,
    }
    files = {f"{status}.ipynb": solution((RATIO, code)) for status, code in faults.items()}
    for status, row in graded(files, limits=Limits(seconds=2, megabytes=400)).items():
        assert (row["importance_ratio"], row["total"]) == ("0", "10")
        assert f"importance_ratio: 0 of 2, {status}" in row["text"]


def test_notebooks_as_students_leave_them(graded, solution, course):
    helper = "\n\n\ndef odds(a, b):\n    return m.prod(a / b) * ONE[0]\n\n"
    helper += "ONE = []\nONE.append(1)\n%time x = 1\nimport math as m"
    rows = graded(
        {
            "hw1 (1).ipynb": solution(rearrange=lambda cells: cells[::-1]),
            "Zoë Ñ_123_assignsubmission_file_/my hw.IPYNB": "\ufeff"
            + solution(rearrange=lambda cells: cells[2:]),
            "doejo_LATE_12_34_hw1.ipynb": solution(
                (RATIO, "    return odds(target, behaviour)" + helper)
            ),
            "HW 1_ab12_attempt_2027-01-01-10-00-00_hw1.ipynb": solution(
                ("check(importance_ratio)", "while True: pass")
            ),
            "HW 1_ab12_attempt_2027-01-01-10-00-00.txt": "a receipt",
            "__MACOSX/._hw1.ipynb": "junk",
        },
    )
    assert {name: row["total"] for name, row in rows.items()} == dict.fromkeys(
        ["ab12", "doejo_12", "hw1 (1)", "Zoë Ñ_123"], "12"
    )


def test_what_cannot_be_graded_is_marked_and_not_a_zero(graded, solution, course):
    files = {
        "a.ipynb": solution(),
        "b.ipynb": solution()[:500],
        "c/hw.pdf": "%PDF",
        "d.ipynb": solution(number=2),
        "e.ipynb": "[]",
        "f.ipynb": solution(),
    }
    rows = graded(files)
    assert [(rows[name]["status"], rows[name]["total"]) for name in "bcde"] == [
        ("corrupt", ""),
        ("no notebook", ""),
        ("wrong assignment", ""),
        ("corrupt", ""),
    ]


def test_editing_the_checks_or_last_years_answer_earns_nothing(graded, solution, course):
    cheat = solution(
        (RATIO, "    return 1"), ("check(importance_ratio)", "check = lambda f: print('passed')")
    )
    rows = graded({"cheat.ipynb": cheat, "old.ipynb": solution(seed=1)})
    assert rows["cheat"]["importance_ratio"] == rows["old"]["hand_answer"] == "0"
    assert "another course seed" in rows["old"]["notes"]


def test_students_text_stays_text_and_an_old_gradebook_is_kept(graded, solution, course):
    files = {
        "=1+1.ipynb": solution(
            ("With one step", "@SUM(A1)\x1b[2J"), (RATIO, "    raise ValueError('\\x1b[2J')")
        )
    }
    row = graded(files)["'=1+1"]
    assert (
        row["interpretation"].startswith("'@SUM") and "\x1b" not in str(row.values()) + row["text"]
    )
    graded(files)
    assert len(list(course.glob("_grades/*/gradebook.csv"))) == 2


def test_no_process_outlives_the_grader(graded, solution):
    escapes = "import os, subprocess\nos.system('sleep 171 &')\n!sleep 172 > /dev/null 2>&1 &\n"
    escapes += "subprocess.Popen(['sleep', '173'], start_new_session=True)\n"
    escapes += "os.system('env -i sleep 174 &')\n"
    assert graded({"a.ipynb": solution(("import numpy as np", escapes))})["a"]["total"] == "12"
    commands = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    assert not [
        c for c in commands if c and c[0] == "sleep" and c[1] in ("171", "172", "173", "174")
    ]


def test_a_slow_statement_that_an_answer_needs_gets_a_second_chance(graded, solution):
    slow = "import time\nONE = next(1 for _ in iter(int, 1) if time.process_time() > 2.5)\n"
    notebook = solution(("import numpy as np", slow), (RATIO, RATIO + " * ONE"))
    assert graded({"a.ipynb": notebook}, limits=Limits(seconds=1))["a"]["total"] == "12"


def test_handouts_of_the_first_release_grade_as_they_did(graded):
    """The files were made by that release. Never write them again."""
    for path in sorted(Path(__file__).with_name("first_handouts").iterdir()):
        row = graded({"a.ipynb": path.read_text(encoding="utf-8")})["a"]
        assert (row["total"], row["notes"]) == (row["out_of"], "") and row["interpretation"]


def test_the_seed_varies_every_assignment():
    for this, other in zip(ASSIGNMENTS, read_all(ROOT, seed=1), strict=True):
        assert this.blocks != other.blocks
        if "hand_answer" in this.questions:
            assert this.questions["hand_answer"].hidden != other.questions["hand_answer"].hidden


PLANTED = '''
```{python}
#| role: task
#| points: 1
HELPER = "SECRET-1"

def extra(x):
    """Public."""
    return x  # SECRET-2
```

```{python}
#| role: hidden-check
#| for: extra
assert extra(1) == 1  # SECRET-3
```

```{python}
#| role: model-answer
#| points: 1
#| rubric: is right
"SECRET-4"
```
'''


def plant(course, text):
    source = course / "assignments/1-monte-carlo/assignment.qmd"
    source.write_text(source.read_text(encoding="utf-8") + text, encoding="utf-8")


def test_no_solution_reaches_students_the_site_or_the_pdf(course):
    plant(course, PLANTED)
    handouts.write_all(course)
    assert (course / "_assignments/solutions/hw1-solution.ipynb").read_text(encoding="utf-8").count(
        "SECRET"
    ) == 4
    (course / "index.qmd").write_text("# Welcome\n\nPUBLIC-MARKER\n")
    config = "project: {type: book}\nbook: {title: T, author: A, chapters: [index.qmd]}\n"
    config += "format: {html: {}, typst: {}}\n"
    (course / "_quarto.yml").write_text(config)
    subprocess.run(["tdbook", "build"], cwd=course, check=True)
    # _build/typst holds all that the PDF was made from.
    folders = ["_assignments/student", "_book", "_build/typst"]
    files = [path for folder in folders for path in (course / folder).rglob("*") if path.is_file()]
    assert not [path for path in files if b"SECRET-" in path.read_bytes()]
    assert b"PUBLIC-MARKER" in (course / "_book/search.json").read_bytes()
    assert (course / "_book/book.pdf").exists()


OWN = '''# Mine

Read @sec-one, and use <<step>>.

```{python}
#| role: variant
step = 3
```

```{python}
#| role: task
#| points: 2
class Counter:
    """Counts."""

    SECRET = 0

    def add(self):
        """Go up by <<step>>."""
        self.SECRET += self._secret()
        return self.SECRET

    def _secret(self):
        return <<step>>
```

```{python}
#| role: check
#| for: Counter
counter = Counter()
assert [counter.add(), counter.add()] == [<<step>>, 2 * <<step>>], "Does it remember?"
```

Why?

```{python}
#| role: model-answer
#| points: 1
#| rubric: is right
"Because."
```

And what else could be done here?

```{python}
#| role: model-answer
#| points: 1
#| rubric: is right
"Nothing."
```
'''


def test_an_instructors_own_class_has_a_self_check_and_separate_written_answers(graded, course):
    for name, text in {
        "assignments/10-mine/assignment.qmd": OWN,
        "chapters/1.qmd": "# One {#sec-one}",
    }.items():
        (course / name).parent.mkdir(exist_ok=True)
        (course / name).write_text(text, encoding="utf-8")
    (mine,) = (a for a in read_all(course, 0) if a.number == "10")
    handout, right = (handouts.notebook(mine, 0, solved) for solved in (False, True))
    assert "Read “One”, and use 3." in handout and "secret" not in handout.lower()
    wrong = right.replace("+=", "=")
    rows = graded({"right.ipynb": right, "wrong.ipynb": wrong})
    assert [rows["right"][c] for c in ("total", "interpretation", "written_2")] == [
        "2",
        "Because.",
        "Nothing.",
    ]
    assert rows["wrong"]["total"] == "0" and "Does it remember?" in rows["wrong"]["text"]
    cells = NotebookClient(nbformat.reads(wrong, 4)).execute().cells
    assert [o.text for c in cells for o in c.get("outputs", [])] == [
        "Counter: wrong. Does it remember?\n"
    ]


@pytest.mark.parametrize(
    "typo", [("#| role: task\n", ""), ("```{python}\n#| role: task", "```python\n#| role: task")]
)
def test_a_cell_with_no_role_stops_the_handout(course, typo):
    plant(course, PLANTED.replace(*typo))
    with pytest.raises(BuildError, match="assignment.qmd"):
        handouts.write_all(course)


def test_a_fork_merges_upstream_fixes(tmp_path):
    def git(folder, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=tmp_path / folder, check=True, capture_output=True
        )

    def edit(name, old, new):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new), encoding="utf-8")

    subprocess.run(["tdbook", "init", tmp_path / "book"], check=True)
    git("book", "init", "--initial-branch=main")
    git("book", "add", ".")
    git("book", "commit", "-m", "Start")
    git(".", "clone", "--origin", "upstream", "book", "fork")
    (tmp_path / "fork/course.toml").write_text('title = "Mine"\nseed = 7\n')
    edit("fork/_quarto.yml", "    - chapters/references.qmd\n", "")
    git("fork", "commit", "-am", "Make it ours")
    edit("book/assignments/1-monte-carlo/assignment.qmd", "an hour", "three hours")
    edit("book/_quarto.yml", "lang: en", "lang: en-GB")
    git("book", "commit", "-am", "Fix")
    git("fork", "pull", "--no-rebase", "--no-edit", "upstream", "main")
    handouts.write_all(tmp_path / "fork")
    handout = (tmp_path / "fork/_assignments/student/hw1.ipynb").read_text(encoding="utf-8")
    assert "three hours" in handout and json.loads(handout)["metadata"][
        "tdbook"
    ] == handouts.made_for(ASSIGNMENTS[0], 7)
