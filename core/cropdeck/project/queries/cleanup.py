"""What Clean up does, in words and examples."""

from collections.abc import Iterable
from typing import Any

from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX
from cropdeck.project.edits.cleanup import attempts
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import describe_boxes
from cropdeck.project.review.cleanup import chosen_fixes, plan_project

MAX_EXAMPLES = 4
# Each fix's name for people, what it counts, and what is done to those.
FIX_WORDS = {
    "link": ("Link loose boxes", "box", "linked into tracks"),
    "doubles": ("Reject doubles", "doubled box", "rejected"),
    "strays": ("Reject strays", "stray box", "rejected"),
    "split": ("Split mixed tracks", "split", "where the object changes"),
    "join": ("Join broken tracks", "break", "joined"),
    "identities": ("Recognise objects that return", "return", "given the object's identity"),
    "classes": ("Steady classes", "box", "given the track's class"),
    "gaps": ("Fill short gaps", "box", "filled in"),
}


def describe_fix(fix: str, count: int) -> str:
    """`12 stray boxes rejected`."""
    _, noun, done = FIX_WORDS[fix]
    return f"{counted(count, noun)} {done}"


def preview_clean_up(project: Project, skip: Iterable[str]) -> dict[str, Any]:
    """As JSON. An example is two boxes, or a box and None. Clean up reuses the plan if nothing changes first."""
    plans = (
        plan_project(project.store, project.catalog, chosen_fixes(skip), keep=True) for _ in attempts("No preview")
    )
    plan = next(filter(None, plans))
    fixes = [
        {
            "name": fix,
            "label": label,
            "count": plan.counts[fix],
            "text": describe_fix(fix, plan.counts[fix]),
            "examples": [
                [*describe_boxes(project, pair[pair != NO_BOX]), None][:2] for pair in plan.examples[fix][:MAX_EXAMPLES]
            ],
        }
        for fix, (label, _, _) in FIX_WORDS.items()
    ]
    return {"revision": plan.revision, "fixes": fixes, "notices": [notice.plain() for notice in plan.notices]}
