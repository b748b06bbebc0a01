"""Gradio controls made from the settings' own definitions. A change goes straight into the project."""

from typing import Any

import gradio as gr

from cropdeck._util.options import Option, Plain, as_typed
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import queries
from cropdeck_ui.page.widgets import QUIET, REFRESH_JS, toasting_errors
from cropdeck_ui.state.workspace import Workspace
from cropdeck_ui.wording import check_fields

Control = gr.Radio | gr.Slider | gr.Textbox


class SettingsForm:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.controls: dict[str, Control] = {}

    def place(self, group: str) -> None:
        """Put a group's controls at the current place in the layout."""
        values = queries.saved_settings(self._workspace.current.project.store).plain()
        for name, option in ExportSettings.options().items():
            if option.group == group:
                self.controls[name] = _control_for(f"cd-setting-{name}", option, values[name])
                self._wire(name, self.controls[name])

    def saved_values(self) -> list[Plain]:
        """The project's value for each control."""
        values = queries.saved_settings(self._workspace.current.project.store).plain()
        return [_as_shown(control, values[name]) for name, control in self.controls.items()]

    def _wire(self, name: str, control: Control) -> None:
        @toasting_errors
        def save(value: Any) -> None:
            check_fields(ExportSettings, {name: value})
            queries.save_settings(self._workspace.current.project.store, {name: value})

        def save_if_complete(value: Any) -> None:
            try:
                ExportSettings.options()[name].check(value)
            except ValueError:
                return  # Half-typed text is no error until the user leaves the field.
            save(value)

        if isinstance(control, gr.Textbox):
            # `input` misses a paste. `change` also fires for a value from the server, which may be stale by now.
            typed = f"(text) => document.activeElement.closest('#{control.elem_id}') ? [text] : ['']"
            events = [
                control.change(save_if_complete, control, js=typed, trigger_mode="always_last", **QUIET),
                gr.on([control.submit, control.blur], save, control, **QUIET),
            ]
        else:
            events = [control.input(save_if_complete, control, trigger_mode="always_last", **QUIET)]
        for event in events:
            event.then(None, js=REFRESH_JS)


def _control_for(elem_id: str, option: Option, value: Any) -> Control:
    common: dict[str, Any] = {"label": option.label, "elem_id": elem_id, "interactive": True}
    if option.kind == "choice":
        return gr.Radio(option.choices, value=value, **common)
    if option.kind == "number":
        return gr.Slider(option.minimum, option.maximum, value, step=0.01, buttons=[], **common)
    return gr.Textbox(as_typed(value), max_lines=1, **common)


def _as_shown(control: Control, value: Plain) -> Plain:
    return as_typed(value) if isinstance(control, gr.Textbox) else value
