"""The Export tab's routes, by name."""

from collections.abc import Callable
from typing import Any

from cropdeck_ui.api.export import form, labels, run

CALLS: dict[str, Callable[..., dict[str, Any]]] = {
    "change_settings": form.change_settings,
    "choose_goal": form.choose_goal,
    "export": run.start_export,
    "export_form": form.export_form,
    "export_plan": run.export_plan,
    "export_status": run.export_status,
    "identity_to_confirm": run.identity_to_confirm,
    "label_formats": labels.label_formats,
    "write_labels": labels.write_labels,
}
DOWNLOADS = {"dataset.zip": run.download_zip, "contact-sheet": run.download_contact_sheet}
