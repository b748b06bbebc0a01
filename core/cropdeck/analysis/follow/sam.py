"""SAM 2.1 as a tracker, through transformers. It is fed frame by frame, and forgets what it no longer looks at."""

import functools
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats
from cropdeck._util.progress import Stage
from cropdeck.analysis.hub import LOCAL_ONLY, find_model, first_line, load_network, model_key
from cropdeck.errors import CropdeckError
from cropdeck.video.frame import Pixels

# A part of the mask that is smaller than this share of the largest is a speck.
MIN_PART = 0.1


class Sam:
    def __init__(self, folder: Path) -> None:
        Stage("Loading the model").advance(0)
        import torch
        from transformers import AutoConfig, Sam2VideoModel, Sam2VideoProcessor

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.dtype = torch.bfloat16 if self.device == "cuda" and torch.cuda.is_bf16_supported() else torch.float32
        try:
            if (kind := AutoConfig.from_pretrained(folder, **LOCAL_ONLY).model_type) != "sam2_video":
                raise ValueError(f"it is a {kind} model")
            self.processor = Sam2VideoProcessor.from_pretrained(folder, **LOCAL_ONLY)
            network, missing = load_network(Sam2VideoModel, folder)
            if missing:
                raise ValueError("it lacks weights, which would be random")
            self.network = network.to(self.device, self.dtype).eval()
        except Exception as error:  # Transformers has many kinds.
            raise CropdeckError(
                f"{folder} does not load as SAM 2 for video ({first_line(error)}). "
                "Choose one such as facebook/sam2.1-hiera-tiny."
            ) from error


def load_sam(name: str) -> Sam:
    """From its folder or its name on the hub. The last one stays loaded, as following is done many times over."""
    folder = find_model(name, download=True)
    return _loaded(folder, model_key(folder))


@functools.lru_cache(maxsize=1)
def _loaded(folder: Path, key: str) -> Sam:
    return Sam(folder)


class SamTracker:
    def __init__(self, sam: Sam, frame: Pixels, corners: Floats) -> None:
        self._sam, self._index = sam, 0
        self.session = sam.processor.init_video_session(inference_device=sam.device, dtype=sam.dtype)
        sam.processor.add_inputs_to_inference_session(
            self.session, frame_idx=0, obj_ids=1, input_boxes=[[corners.tolist()]], original_size=frame.shape[:2]
        )
        self.update(frame)

    def update(self, frame: Pixels) -> Floats | None:
        sam, session, index = self._sam, self.session, self._index
        try:
            pixels = sam.processor(images=frame, device=sam.device, return_tensors="pt")["pixel_values"][0]
            output = sam.network(inference_session=session, frame=pixels, frame_idx=index)
        except RuntimeError as error:
            raise CropdeckError(f"The model failed ({first_line(error)}). Try a smaller one, or none.") from error
        # The session would keep every frame and its masks, some 20 MB each.
        remembered = max(sam.network.config.num_maskmem, sam.network.config.max_object_pointers_in_encoder)
        session.processed_frames.clear()
        session.output_dict_per_obj[0]["non_cond_frame_outputs"].pop(index - remembered, None)
        self._index += 1
        return mask_corners(output.pred_masks[0, 0].float().cpu().numpy(), frame.shape[1], frame.shape[0])


def mask_corners(logits: npt.NDArray[np.float32], width: int, height: int) -> Floats | None:
    """The box around a mask that is stretched over the picture, or None if it is empty."""
    mask = (cv2.resize(logits, (width, height)) > 0).astype(np.uint8)
    parts = np.asarray(cv2.connectedComponentsWithStats(mask)[2][1:], np.float64)
    if not len(parts):
        return None
    parts = parts[parts[:, cv2.CC_STAT_AREA] >= MIN_PART * parts[:, cv2.CC_STAT_AREA].max()]
    return np.concatenate([parts[:, :2].min(axis=0), (parts[:, :2] + parts[:, 2:4]).max(axis=0)])
