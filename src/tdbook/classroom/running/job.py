"""What the grader hands to the process that runs a submission."""

from dataclasses import dataclass, field

from tdbook.classroom.assignment import Question
from tdbook.classroom.practice import Verdict


@dataclass
class Job:
    cells: list[str]
    given: set[int]  # the cells that are still as the handout had them
    modules: dict[str, bytes]  # Python files that came with the notebook
    questions: list[Question]
    # Earlier processes for this submission leave these.
    marks: dict[str, Verdict] = field(default_factory=dict)
    stopped: dict[str, Verdict] = field(default_factory=dict)  # by the step that passed a limit
