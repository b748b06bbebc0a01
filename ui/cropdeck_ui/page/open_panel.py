"""The side panel that opens a video and its labels."""

from pathlib import Path
from typing import Any

import gradio as gr

import cropdeck
from cropdeck import CropdeckError
from cropdeck.project.importing import DifferentLabelsError
from cropdeck.project.opening import WARNING
from cropdeck_ui.page.widgets import QUIET, REFRESH_JS, import_js, note, toasting_errors
from cropdeck_ui.server.uploads import keep_uploads
from cropdeck_ui.server.workspace import Workspace


def place_open_panel(workspace: Workspace) -> gr.Sidebar:
    panel = gr.Sidebar(open=bool(_warnings(workspace.current.project.notices)), width=440, elem_id="cd-open")
    with panel:
        gr.HTML("<h2>Open</h2>", apply_default_css=False)
        source = _path_field("Video or project", "source", several_files=False)
        labels = _path_field("Labels (optional)", "labels", several_files=True)
        with gr.Row():
            stride = gr.Textbox(label="Stride", placeholder="1", info="The detector's vid_stride", min_width=100)
            offset = gr.Textbox(label="Frame offset", placeholder="0", info="Added to each frame", min_width=100)
        replace = gr.Checkbox(label="Replace the edited boxes with these labels (can be undone)", visible=False)
        button = gr.Button("Open", variant="primary", elem_id="cd-open-button")
        report = gr.HTML(
            lambda: _report(workspace.current.project.notices), apply_default_css=False, elem_id="cd-report"
        )

    def open_source(source_text: str, labels_text: str, stride_text: str, offset_text: str, replacing: bool) -> Any:
        try:
            if not source_text.strip():
                raise CropdeckError("Choose a video or a project first.")
            project = cropdeck.open(
                workspace.places.resolve(source_text),
                workspace.places.resolve(labels_text) if labels_text.strip() else None,
                vid_stride=_whole_number(stride_text, "stride"),
                frame_offset=_whole_number(offset_text, "frame offset"),
                replace_labels=replacing,
            )
            workspace.switch_to(project)
        except (CropdeckError, OSError) as error:
            return note([str(error)], "error"), gr.update(visible=isinstance(error, DifferentLabelsError))
        return _report(project.notices), gr.update(visible=False, value=False)

    gr.on(
        [button.click, source.submit, labels.submit],
        lambda: note(["Opening…"]),
        outputs=report,
        **QUIET,
    ).then(open_source, [source, labels, stride, offset, replace], [report, replace], **QUIET).then(None, js=REFRESH_JS)
    return panel


def _warnings(notices: list[str]) -> list[str]:
    return [line.removeprefix(WARNING) for line in notices if line.startswith(WARNING)]


def _report(notices: list[str]) -> str:
    return note(_warnings(notices), "warning") + note(line for line in notices if not line.startswith(WARNING))


def _path_field(label: str, name: str, *, several_files: bool) -> gr.Textbox:
    with gr.Group():
        field = gr.Textbox(label=label, placeholder="A path on this machine", max_lines=1, elem_id=f"cd-{name}")
        with gr.Row():
            browse = gr.Button("Browse…", size="md", elem_id=f"cd-browse-{name}")
            upload = gr.UploadButton(
                "Upload…", size="md", file_count="multiple" if several_files else "single", elem_id=f"cd-upload-{name}"
            )

    @toasting_errors
    def keep(uploaded: str | list[str]) -> str:
        files = [Path(file) for file in ([uploaded] if isinstance(uploaded, str) else uploaded)]
        folder = keep_uploads(files)
        return str(folder / files[0].name if len(files) == 1 else folder)

    browse.click(None, field, field, js=f"async (path) => (await {import_js('browse')}).pickPath(path)")
    upload.upload(keep, upload, field, api_visibility="private")
    return field


def _whole_number(text: str, what: str) -> int | None:
    try:
        return int(text) if text.strip() else None
    except ValueError:
        raise CropdeckError(f"The {what} must be a whole number, not {text!r}.") from None
