"""The saved goal: what the project's dataset will train."""

from cropdeck.plan.goals import Goal, checked_goal
from cropdeck.project.storage.store import Store

GOAL = "goal"


def saved_goal(store: Store) -> Goal | None:
    with store.reading():
        return checked_goal(store.document(GOAL, {}).get("name"))


def save_goal(store: Store, name: str | None) -> None:
    """Like a change of settings, this is no undo step."""
    goal = checked_goal(name)
    with store.step("Choose what to train", undoable=False) as step:
        if goal != saved_goal(store):
            step.documents[GOAL] = {"name": goal}
