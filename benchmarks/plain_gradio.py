"""The editor benchmark's peer: gr.Slider -> gr.Image + gr.Gallery, as JPEG and with no queue.

Its frames are decoded beforehand, so its time holds no decoding or seeking.

    python benchmarks/plain_gradio.py VIDEO PORT
"""

import sys

import cv2
import gradio as gr

from footage import walking_boxes

FRAMES = 45

capture = cv2.VideoCapture(sys.argv[1])
pictures = [cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB) for _ in range(FRAMES)]
_, boxes = walking_boxes(FRAMES)


def show(number: int) -> tuple[object, object]:
    picture, crops = pictures[number].copy(), []
    for x1, y1, x2, y2 in boxes[number].astype(int):
        crops.append(cv2.resize(pictures[number][y1:y2, x1:x2], (224, 224)))
        cv2.rectangle(picture, (x1, y1), (x2, y2), (0, 255, 0), 2)
    return picture, crops


with gr.Blocks(analytics_enabled=False) as page:
    slider = gr.Slider(0, FRAMES - 1, step=1)
    with gr.Row():
        image = gr.Image(format="jpeg", interactive=False, elem_id="picture", scale=3)
        gallery = gr.Gallery(format="jpeg", columns=4, interactive=False, elem_id="crops", scale=1)
    gr.on([page.load, slider.change], show, slider, [image, gallery], queue=False, show_progress="hidden")

page.launch(server_name="127.0.0.1", server_port=int(sys.argv[2]), ssr_mode=False, share=False)
